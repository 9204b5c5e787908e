// A default Vite server in a machine, seen from Chromium.
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { Machine } from "@berth/sdk";
import { chromium, type Frame, type Page } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import { scratch } from "../clients/stand-in.ts";
import { chromiumOptions } from "../harness/chromium.ts";
import { PATIENCE, ROOT, sh, test } from "../harness/index.ts";

const PAGE = '<!doctype html><h1></h1><script type="module" src="/main.js"></script>';
const MAIN = `import { word } from "./word.js";
const show = (text) => (document.querySelector("h1").textContent = text);
show(word);
import.meta.hot.accept("./word.js", (next) => show("hot " + next.word));`;

/** A package with all that it needs, of those that are installed here. */
function withDependencies(name: string, found = new Set<string>()): Set<string> {
  const manifest = join(ROOT, "node_modules", name, "package.json");
  if (found.has(name) || !existsSync(manifest)) return found;
  const { dependencies, optionalDependencies } = JSON.parse(readFileSync(manifest, "utf8"));
  found.add(name);
  for (const other of Object.keys({ ...dependencies, ...optionalDependencies })) withDependencies(other, found);
  return found;
}

const setWord = (machine: Machine, word: string) =>
  sh(machine, `echo 'export const word = "${word}";' > /root/app/word.js`);

async function serveVite(machine: Machine): Promise<void> {
  for (const name of withDependencies("vite"))
    await machine.files.upload(join(ROOT, "node_modules", name), `/root/app/node_modules/${name}`);
  await machine.files.write("/root/app/index.html", PAGE);
  await machine.files.write("/root/app/main.js", MAIN);
  await setWord(machine, "one");
  await machine.services.add("vite", ["node", "node_modules/vite/bin/vite.js"], { cwd: "/root/app", port: 5173 });
}

async function openBrowser({ cookies }: { cookies: boolean }): Promise<Page> {
  const profile = scratch();
  mkdirSync(join(profile, "Default"));
  writeFileSync(
    join(profile, "Default/Preferences"),
    JSON.stringify({ profile: { default_content_setting_values: { cookies: cookies ? 1 : 2 } } }),
  );
  const browser = await chromium.launchPersistentContext(profile, chromiumOptions());
  onTestFinished(() => browser.close());
  browser.setDefaultTimeout(PATIENCE.timeout);
  return browser.newPage();
}

async function loadsAndHotReloads(
  page: Page,
  load: () => Promise<Frame>,
  machine: Machine,
  [before, after]: [string, string],
): Promise<Frame> {
  const connected = page.waitForEvent("console", (message) => message.text() === "[vite] connected.");
  const frame = await load();
  await expect.poll(() => frame.textContent("h1"), PATIENCE).toBe(before);
  await connected;
  await setWord(machine, after);
  await expect.poll(() => frame.textContent("h1"), PATIENCE).toBe(`hot ${after}`);
  return frame;
}

test("Vite loads and hot-reloads by a private link, and by a share link in a cross-site frame with cookies blocked", async ({
  machine,
}) => {
  await serveVite(machine);
  const [own, shared] = [await machine.url(5173), await machine.url(5173, { expires: "1h" })];
  await machine.archive();

  const owner = await openBrowser({ cookies: true });
  await loadsAndHotReloads(owner, () => owner.goto(own).then(() => owner.mainFrame()), machine, ["one", "two"]);
  expect([owner.url(), await owner.evaluate("document.cookie")]).toEqual([`${new URL(own).origin}/`, ""]);

  const referers: (string | undefined)[] = [];
  const site = createServer((request, response) => {
    if (request.url === "/pixel") referers.push(request.headers.referer);
    response.setHeader("content-type", "text/html").end(`<iframe src="${shared}"></iframe>`);
  }).listen(0, "127.0.0.1");
  onTestFinished(() => site.close().closeAllConnections());
  await once(site, "listening");
  const elsewhere = `http://product.test:${(site.address() as AddressInfo).port}`;

  const visitor = await openBrowser({ cookies: false });
  const embed = async () => {
    await visitor.goto(elsewhere);
    return visitor.frame({ url: shared }) ?? Promise.reject(new Error("the frame did not load"));
  };
  const frame = await loadsAndHotReloads(visitor, embed, machine, ["two", "three"]);
  expect(await frame.evaluate('document.cookie = "a=1; SameSite=None; Secure"; document.cookie')).toBe("");
  expect(await visitor.evaluate('document.cookie = "a=1"; document.cookie')).toBe("");

  // Vite lets no other site read its files, and the preview does not change that.
  const read = (mode: string) =>
    visitor.evaluate(`fetch("${shared}main.js", { mode: "${mode}" }).then(() => "fetched", () => "refused")`);
  expect([await read("no-cors"), await read("cors")]).toEqual(["fetched", "refused"]);
  await frame.evaluate(`location.href = "${elsewhere}/pixel"`);
  await expect.poll(() => referers, PATIENCE).toEqual([undefined]);
});
