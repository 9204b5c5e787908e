// One machine serves the whole file, since a browser is costly to start. The tests run in order.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { Berth, type Machine } from "@berth/sdk";
import { chromium } from "playwright-core";
import { expect } from "vitest";
import { cliWith } from "../clients/cli.ts";
import { PATIENCE, sh } from "../harness/index.ts";
import { overHttp } from "../mcp/client.ts";
import { createOutside, SECRET } from "../network/outside.ts";
import { machineWithSite, openSocket, openViewer, refOf, SITE } from "./fixtures.ts";

const outside = await createOutside(undefined, { images: ["desktop"] });
const api = outside.host("api");
const test = outside.test.extend<{ dev: Machine }>({
  dev: [
    async ({ server }, use) => {
      // A host with a secret is intercepted, so the browser is shown the gateway's certificate.
      await server.berth.secrets.set("TOKEN", { value: SECRET, hosts: [api] });
      await use(await machineWithSite(server.berth, { name: "dev", secrets: ["TOKEN"] }));
    },
    { scope: "file" },
  ],
});

const REFUSED = { code: "person_has_control", status: 409 };
const controlOf = async (dev: Machine) => (await dev.desktop.get()).control;
const textOf = async (dev: Machine) => (await dev.browser.read()).tree;

test("the command line opens a desktop, and uses its terminal and its browser", async ({ server, dev }) => {
  const cli = cliWith({ BERTH_URL: server.url, BERTH_API_KEY: server.adminKey });
  expect(await cli.ok("desktop", "dev", "--size", "1000x700")).toContain(`/console/machines/${dev.id}/desktop#`);
  const { mouse, keyboard, clipboard } = dev.desktop;
  await mouse.click(40, 683);
  await expect.poll(() => sh(dev, "pgrep -c xterm"), PATIENCE).toBe("2");
  const focused = "DISPLAY=:0 XAUTHORITY=/run/berth-desktop/Xauthority xdotool getactivewindow getwindowname || :";
  await expect.poll(() => sh(dev, focused), PATIENCE).toContain("user@dev");
  await keyboard.type("echo $USER é☃X >/tmp/typed; exit");
  await keyboard.press("Enter");
  await expect.poll(() => sh(dev, "cat /tmp/typed || :"), PATIENCE).toBe("user é☃X");
  await expect(mouse.click(1000, 1)).rejects.toThrow("off the screen, which is 1000x700");
  await expect(keyboard.press("Control+Nope")).rejects.toMatchObject({ code: "invalid_argument" });
  await clipboard.write("naïve ☃\n");
  expect(await clipboard.read()).toBe("naïve ☃\n");

  expect(await cli.ok("browser", "open", "dev", SITE)).toMatch(/^page: "Shop" .*button "Log in" \[e\d+\]/s);
  await expect(cli.ok("screenshot", "dev", "no/shot.png")).rejects.toThrow("cannot write no/shot.png");
  await cli.ok("screenshot", "dev", "shot.png");
  const picture = await readFile(join(cli.cwd, "shot.png"));
  expect([picture.readUInt32BE(16), picture.readUInt32BE(20)]).toEqual([1000, 700]);
});

test("an agent fills a form through references: tabs, frames, dialogs and history", async ({ dev }) => {
  const { browser } = dev;
  const shop = await browser.open(SITE);
  const form = await browser.click(refOf(shop, 'link "Order"'));
  expect(form.tabs).toMatchObject([
    { title: "Shop", current: false },
    { title: "Order", current: true },
  ]);
  const at = (line: string) => refOf(form, line);
  expect((await browser.select(at('combobox "Size"'), "Large")).tree).toContain('"size l"');
  await expect(browser.select(at('combobox "Size"'), "Huge")).rejects.toThrow('it has ["Small","Large"]');
  expect((await browser.upload(at('button "Photo"'), "/etc/hosts")).tree).toContain('"file hosts"');
  await expect(browser.upload(at('button "Photo"'), "/etc/shadow")).rejects.toMatchObject({ code: "file_not_found" });
  expect((await browser.type(at('Date "Day"'), "2031-02-03")).tree).toContain('"day 2031-02-03"');
  expect((await browser.type(at('textbox "Note"'), 'new "☃"')).tree).toContain('value="new \\"☃\\""');
  expect((await browser.press("Backspace")).tree).toMatch(/"key Backspace".*value="new \\"☃"/s);
  await expect(browser.type(at('button "Ask"'), "x")).rejects.toThrow("is not a field");
  await expect(browser.click(at('button "Hidden"'))).rejects.toThrow('is covered by <div> "Veil"');

  expect((await browser.click(at('button "Ask"'))).dialog).toEqual({ type: "prompt", message: "Who?" });
  await expect(browser.reload()).rejects.toThrow("prompt dialog");
  expect((await browser.answerDialog(true, { text: "me" })).tree).toContain('"said me"');
  await browser.click(at('button "Later"'), { limit: 0 });
  expect((await browser.waitFor("at last")).tree).toContain('"at last"');
  await expect(browser.waitFor("never", { timeout: 1 })).rejects.toMatchObject({ code: "deadline_exceeded" });
  await browser.scroll("down");
  await expect.poll(async () => (await browser.read()).title, PATIENCE).toBe("Scrolled");
  await browser.click(at('button "Pay"'));
  const { tree } = await browser.waitFor("Paid");
  const first = await browser.read({ limit: 100 });
  expect(first.tree + (await browser.read({ offset: first.nextOffset! })).tree).toBe(tree);

  await browser.open(`${SITE}/frame`);
  await expect(browser.click(at('button "Ask"'))).rejects.toMatchObject({ code: "not_found" });
  expect((await browser.back()).url).toBe(`${SITE}/form`);
  expect((await browser.switchTab(shop.tabs[0]!.id)).title).toBe("Shop");
  expect((await browser.closeTab({ tab: form.tabs[1]!.id })).tabs).toHaveLength(1);
  await expect(browser.open("http://localhost:8001")).rejects.toThrow("ERR_CONNECTION_REFUSED");
});

test("an action on a styled control has its effect, or says why not", async ({ dev }) => {
  const { browser } = dev;
  const page = await browser.open(`${SITE}/styled`);
  const at = (line: string) => refOf(page, line);
  await browser.waitFor("Price: 5, or less today");
  for (const box of ['checkbox "Agree"', 'checkbox "News"'])
    expect((await browser.click(at(box))).tree).toContain(`${box} checked`);
  await expect(browser.click(at('button "Off"'))).rejects.toThrow("is disabled");
  await expect(browser.click(at('button "Numb"'))).rejects.toThrow("takes no clicks");
  await expect(browser.type(at('spinbutton "Amount"'), "five")).rejects.toThrow("takes only a number");

  const attach = at('button "Attach"');
  await expect(browser.click(attach)).rejects.toThrow("ask for a file");
  await expect(browser.press("Enter")).rejects.toThrow("ask for a file");
  await expect(browser.upload(attach, ["/etc/hosts", "/etc/passwd"])).rejects.toThrow("takes only one file");
  await expect(browser.upload(at('button "Idle"'), "/etc/hosts")).rejects.toThrow("opened no file field");
  expect((await browser.upload(attach, "/etc/hosts")).tree).toContain('"file hosts"');
});

test("the browser trusts the gateway, asks nothing by itself, has its sandbox and opens no port", async ({ dev }) => {
  expect((await dev.browser.open(`https://${api}/`)).tree).toContain('"hello"');
  expect((await dev.network.show()).denials.map(({ target }) => target)).toEqual([]);
  const renderer = "/proc/$(pgrep -nf 'type=[r]enderer')";
  expect(await sh(dev, `stat -c %U ${renderer}; awk '/^NSpid/ { print (NF > 2) }' ${renderer}/status`)).toBe("user\n1");
  expect((await dev.ports()).map(({ port }) => port)).toEqual([8000]);
  expect((await dev.exec("DISPLAY=:0 xdotool getmouselocation", { user: "nobody" })).exitCode).not.toBe(0);
});

test("a person takes over to log in, and the agent neither acts nor sees until the hand-back", async ({
  server,
  dev,
}) => {
  const { desktop, browser } = dev;
  const playwright = await chromium.connectOverCDP(await browser.cdpUrl());
  const page = playwright.contexts()[0]!.pages()[0]!;
  const overheard: unknown[] = [];
  page.on("request", (request) => overheard.push(request.postData()));
  // Nobody could answer for a paused request while a person has control.
  await page.route("**/login", (route) => route.continue());
  await page.goto(SITE);
  const shop = await browser.read();
  // The field has the focus, and Playwright has yet to put its helpers into the page.
  await browser.click(refOf(shop, 'textbox "Password"'));

  const viewer = crypto.randomUUID();
  const reader = new Berth({ url: server.url, apiKey: (await server.berth.keys.create({ scope: "read" })).key });
  const person = await openViewer(await desktop.vncUrl({ viewer }));
  // Another key gains nothing by knowing the driver's id.
  const watcher = await openViewer(await reader.machines.ref("dev").desktop.vncUrl({ viewer }));
  expect(watcher.width).toBe((await desktop.get()).width);
  person.type("early");
  await person.see();

  const underWay = expect(browser.waitFor("never", { timeout: "2m" })).rejects.toMatchObject(REFUSED);
  await desktop.screenshot();
  expect((await desktop.takeOver(viewer)).control).toMatchObject({ yours: true, by: "key:admin" });
  await underWay;
  for (const call of [
    () => browser.click(refOf(shop, 'button "Log in"')),
    () => browser.read(),
    () => desktop.keyboard.type("x"),
    () => desktop.screenshot(),
    () => desktop.clipboard.read(),
    () => desktop.stop(),
    () => dev.services.remove("berth-desktop"),
    () => dev.services.restart("berth-desktop"),
    () => desktop.start({ mode: "browser" }),
    () => desktop.takeOver(crypto.randomUUID()),
    () => desktop.handBack({}),
    async () => openSocket(await browser.cdpUrl()),
  ])
    await expect(call(), String(call)).rejects.toMatchObject(REFUSED);
  await expect(page.mouse.click(5, 5)).rejects.toThrow("a person has control");
  await expect(page.getByLabel("Name").click()).rejects.toThrow("a person has control");
  await desktop.handBack({ viewer });
  await page.getByLabel("Password").click();

  const asking = await dev.commands.start('berth desktop ask self "Please log in" --json');
  await expect
    .poll(() => server.berth.desktopRequests(), PATIENCE)
    .toMatchObject([{ machineName: "dev", reason: "Please log in", by: `machine:${dev.id}` }]);
  await desktop.takeOver(viewer);

  watcher.type("wrong");
  watcher.paste("the watcher's");
  await watcher.see();
  person.paste("hunter2");
  await expect.poll(() => desktop.clipboard.read({ viewer }), PATIENCE).toBe("hunter2");
  person.type("hunter2\n");
  await expect.poll(() => sh(dev, "cat /var/log/berth/services/1/site/*"), PATIENCE).toMatch(/POST.*GET \/ /s);
  await desktop.handBack({ viewer, note: "You are in" });

  expect(JSON.parse((await asking.result()).stdout).lastHandBack).toMatchObject({
    how: "handedBack",
    note: "You are in",
  });
  expect(await server.berth.desktopRequests()).toEqual([]);
  expect((await browser.waitFor("Hello")).tree).toContain("Hello, person");
  expect(await desktop.clipboard.read()).toBe("");
  await page.getByText("Hello, person").waitFor();
  await page.getByLabel("Name").fill("again");
  expect(await textOf(dev)).toContain('value="again"');
  expect(overheard.filter(Boolean)).toEqual([]);
  expect(Buffer.concat(watcher.socket.received).includes("hunter2")).toBe(false);
  await playwright.close();

  watcher.socket.send(Buffer.of(99));
  expect(await watcher.closed).toBe(4400);
  person.socket.close();
  const events = await dev.timeline.list({ kind: "desktop" }).toArray();
  expect(events.map(({ kind }) => kind)).toEqual(
    expect.arrayContaining(["requested", "connected", "takenOver", "handedBack"].map((verb) => `desktop.${verb}`)),
  );
  expect(JSON.stringify(await dev.timeline.list().toArray()) + server.log()).not.toContain("hunter2");
});

test("control outlasts a crash of the server, and ends with the tab, the lease or the key", async ({ server, dev }) => {
  const { desktop } = dev;
  const viewer = crypto.randomUUID();
  const lapse = () => {
    using db = new DatabaseSync(server.home.database, { timeout: 30_000 });
    db.exec("update desktopLeases set expiresAt = 1");
  };
  const ending = async () => (await desktop.waitForHandBack()).lastHandBack?.how;

  await openViewer(await desktop.vncUrl({ viewer }));
  await desktop.takeOver(viewer);
  await server.stop("SIGKILL");
  lapse();
  await server.start();
  await expect(desktop.screenshot()).rejects.toMatchObject(REFUSED);
  const granted = (await controlOf(dev))!.expiresAt;
  const again = await openViewer(await desktop.vncUrl({ viewer }));
  await expect.poll(async () => (await controlOf(dev))!.expiresAt > granted, PATIENCE).toBe(true);
  again.socket.close(1001);
  expect(await ending()).toBe("left");

  await desktop.takeOver(viewer);
  lapse();
  expect(await ending()).toBe("expired");

  const { id, key } = await server.berth.keys.create({ scope: "operate" });
  const url = `${server.url.replace("http", "ws")}/v1/machines/dev/desktop/vnc?viewer=${viewer}`;
  const other = await openViewer(url, { headers: { authorization: `Bearer ${key}` } });
  await desktop.takeOver(viewer);
  await new Berth({ url: server.url, apiKey: key }).machines.ref("dev").desktop.takeOver(viewer, { force: true });
  expect((await desktop.get({ viewer })).control?.yours).toBe(false);
  await server.berth.keys.delete(id);
  expect([await other.closed, await ending()]).toEqual([4401, "left"]);
});

test("a ticket opens one path, once, and for no other origin", async ({ server, dev }) => {
  const url = await dev.desktop.vncUrl();
  await expect(openSocket(url.replace("/vnc", "/cdp"))).rejects.toMatchObject({ status: 401 });
  const preview = new URL(await dev.url(8000)).origin;
  await expect(openSocket(url, { origin: preview })).rejects.toMatchObject({ status: 403 });
  (await openSocket(url, { origin: server.url })).close();
  await expect(openSocket(url)).rejects.toMatchObject({ status: 401 });
});

test("a click that the server dies in the middle of happens once", async ({ server, dev }) => {
  const form = await dev.browser.open(`${SITE}/form`);
  const clicking = dev.browser.click(refOf(form, 'button "Count"'));
  await sh(dev, "until grep -q counted /var/log/berth/services/1/site/*; do sleep 0.05; done");
  await server.crash();
  expect((await clicking).tree).toContain('button "Count 1"');
});

test("an MCP client browses, asks for a person, and is refused until the hand-back", async ({ server, dev }) => {
  const { call, attempt, news } = await overHttp(server);
  const machine = dev.id;
  const tree = await call("browser", { machine, action: "open", url: `${SITE}/form` });
  const ref = refOf({ tree }, 'textbox "Note"');
  expect(await call("browser", { machine, action: "type", ref, text: "new", submit: true })).toContain("key Enter");
  expect((await attempt("browser", { machine, action: "screenshot" })).first).toMatchObject({
    data: expect.stringMatching(/^iVBOR/),
  });

  await call("browser", { machine, action: "askPerson", text: "please log in" });
  const viewer = crypto.randomUUID();
  await dev.desktop.takeOver(viewer);
  expect(await attempt("browser", { machine, action: "click", ref })).toMatchObject({
    isError: true,
    text: expect.stringContaining("a person has control"),
  });
  await dev.desktop.handBack({ viewer, note: "done" });
  expect(await call("browser", { machine, action: "waitForPerson" })).toBe("you have control; the person said: done");
  expect(news.filter((line) => !line.includes("port"))).toHaveLength(2);
});

test("a login of a moment ago is in a fork, and comes back with a rollback and a resume", async ({ dev }) => {
  async function logIn(machine: Machine, name: string): Promise<void> {
    const shop = await machine.browser.open(SITE);
    await machine.browser.type(refOf(shop, 'textbox "Name"'), name);
    await machine.browser.type(refOf(shop, 'textbox "Password"'), "hunter2", { submit: true });
    await machine.browser.waitFor(`Hello, ${name}`);
  }
  const greeting = async (machine: Machine) => (await machine.browser.open(SITE)).tree.match(/(Hello,|kept:) \w+/g);

  await dev.desktop.start({ mode: "browser" });
  await logIn(dev, "ann");
  const [fork] = (await dev.fork()) as [Machine];
  await dev.delete();
  expect(await greeting(fork)).toEqual(["Hello, ann", "kept: ann"]);
  const mark = await fork.snapshot();
  await logIn(fork, "bob");
  await fork.archive();
  await expect(openSocket(await fork.desktop.vncUrl())).rejects.toMatchObject({ code: "machine_not_running" });
  expect(await greeting(fork)).toEqual(["Hello, bob", "kept: bob"]);
  await fork.rollback(mark);
  expect(await greeting(fork)).toEqual(["Hello, ann", "kept: ann"]);
  await fork.desktop.stop();
  expect(await sh(fork, "pgrep -c chromium || :")).toBe("0");
});

test("an image without a desktop says so, and gains no service", async ({ machine }) => {
  await expect(machine.browser.read()).rejects.toMatchObject({
    code: "unsupported",
    hint: expect.stringContaining("--image desktop"),
  });
  expect(await machine.services.list().toArray()).toEqual([]);
});
