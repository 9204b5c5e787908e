import { readFile } from "node:fs/promises";
import { expect } from "vitest";
import { PATIENCE, sh } from "../harness/index.ts";
import { createOutside, curl } from "../network/outside.ts";
import { button, openSection, openTab, sees, signIn, withBrowser } from "./browser.ts";

const outside = await createOutside(undefined, { images: ["desktop"] });
const test = withBrowser(outside.test);
const api = outside.host("api");

test("a person creates a machine, types in its terminal across a crash of the server, and deletes it", async ({
  page,
  berth,
  server,
}) => {
  const loaded: string[] = [];
  page.on("request", (request) => loaded.push(request.url()));
  await signIn(page, berth);
  await sees(page, "No machines yet");
  expect(page.url()).toBe(`${server.url}/console/machines`);
  expect(loaded.filter((url) => url.includes("/tab-"))).toEqual([]);

  // All by keyboard. A refusal keeps the form.
  await page.keyboard.press("c");
  await page.keyboard.type("Not A Name\n");
  await sees(page.getByRole("dialog").getByRole("alert"), /name/i);
  await page.keyboard.press("Control+a");
  await page.keyboard.type("dev\n");
  await page.getByRole("heading", { name: "dev" }).waitFor();
  await page.keyboard.press("2");
  await button(page, "New terminal").press("Enter");
  await sees(page, "root@dev");
  await page.keyboard.type("x=6; printf '\\e[38;2;255;120;0m%s\\e[m\\n' é$((x*7)); stty size >size\n");
  const colour = await page.getByText("é42").evaluate((cell) => getComputedStyle(cell).color);
  expect(colour).toBe("rgb(255, 120, 0)");
  const dev = await berth.machines.get("dev");
  const rows = await page.locator(".xterm-rows > div").count();
  await expect.poll(() => sh(dev, "cat size"), PATIENCE).toMatch(new RegExp(`^${rows} 1\\d\\d$`));

  await server.stop("SIGKILL");
  await sees(page, "The server does not answer");
  await page.keyboard.type("echo away$((x+1)) | tee -a once\n");
  await server.start();
  await sees(page, "away7");
  await page.getByText("The server does not answer").waitFor({ state: "detached" });
  expect(await sh(dev, "cat once")).toBe("away7");

  // As many tabs as a browser has connections to one origin. Each shows the terminal, and typing still gets through.
  const tabs = [];
  for (let more = 0; more < 5; more++) tabs.push(await page.context().newPage());
  for (const tab of tabs) await tab.goto(page.url()).then(() => sees(tab, "away7"));
  await page.keyboard.type("echo many$((x+2))\n");
  for (const tab of tabs) await sees(tab, "many8").then(() => tab.close());

  for (const [command, state] of [
    ["archive", "archived"],
    ["resume", "running"],
  ] as const) {
    await page.keyboard.press("Shift+Escape");
    await page.keyboard.press("Control+k");
    await page.keyboard.type(`${command}\n`);
    if (command === "archive") await button(page.getByRole("dialog"), "Archive").click();
    await sees(page.locator(".page-head"), state);
    await page.getByRole("dialog").waitFor({ state: "detached" });
  }
  await button(page, "Fork").click();
  await page.keyboard.type("copy\n");
  await page.getByRole("heading", { name: "copy" }).waitFor();
  await button(page, "More actions").click();
  await page.getByRole("menuitem", { name: "Delete" }).click();
  // Enter alone does not destroy.
  await page.keyboard.press("Enter");
  expect((await berth.machines.get("copy")).forkedFrom).toBe(dev.id);
  await button(page, "More actions").click();
  await page.getByRole("menuitem", { name: "Delete" }).click();
  await button(page.getByRole("dialog"), "Delete").click();
  await page.getByRole("heading", { name: "Machines", exact: true }).waitFor();
  expect((await berth.machines.list().toArray()).map(({ name }) => name)).toEqual(["dev"]);
});

test("a person allows a denied host, decides on held writes, reads a diff and forks from before it", async ({
  page,
  berth,
  machine,
}) => {
  await signIn(page, berth, `machines/${machine.id}/network`);
  await sees(page, "Nothing was denied");
  expect(await curl(machine, `https://${api}/`)).toMatch(/ 403$/);
  await button(page, `Allow ${api}`).click();
  await sees(page, `Allowed ${api}`);
  expect(await curl(machine, `https://${api}/`)).toBe("hello 200");

  await machine.network.allow(`POST ${api}`, { writes: "ask", wait: 0 });
  for (const path of ["yes", "no"])
    expect(await curl(machine, `-d to=${path} https://${api}/${path}`)).toMatch(/ 423$/);
  const posted = () => outside.upstreams.seen.flatMap(({ method, url }) => (method === "POST" ? url : []));
  await openSection(page, "Inbox");
  await sees(page, "to=no");
  expect(posted()).toEqual([]);
  await button(page.getByRole("article", { name: "/yes" }), "Approve").dblclick();
  await sees(page, "Sent, and answered with 200");
  await button(page.getByRole("article", { name: "/no" }), "Reject").click();
  await page.keyboard.type("wrong customer\n");
  await sees(page, "Nothing waits for you");
  expect(posted()).toEqual(["/yes"]);
  expect(await curl(machine, `-d to=no https://${api}/no`)).toContain("wrong customer");

  await machine.files.write("note", "before\n");
  await machine.snapshot("mark");
  await openSection(page, "Timeline");
  await sees(page, "Took the snapshot mark");
  await sh(machine, "echo after >note; echo $((6*7))-printed");
  await button(page, /echo after.* 1 file/).click();
  await sees(page, "42-printed");
  await button(page.locator(".folded"), /root\/note/).click();
  await sees(page, "From mark to now");
  expect(await page.locator(".patch").innerText()).toMatch(/-before\s+\+after/);
  await button(page, "Fork from here").click();
  await page.getByLabel("Name").fill("earlier");
  await page.keyboard.press("Enter");
  await openTab(page, "Lineage");
  expect(await page.locator(".node").allInnerTexts()).toEqual(
    ["mark", machine.name, "earlier"].map((name) => expect.stringContaining(name)),
  );
  const earlier = await berth.machines.get("earlier");
  expect([await sh(earlier, "cat note"), earlier.taskId]).toEqual(["before", machine.taskId]);
});

test("a guest's text stays text, and its preview gets no hold on the console", async ({
  page,
  berth,
  machine,
  server,
}) => {
  const MARKUP = "<img src=x onerror=alert(1)>";
  const HTML = `${MARKUP}<script>document.title = "ran"</script>`;
  const noMarkup = async () =>
    expect(await page.locator("main :is(img, script, iframe, [href^=javascript])").count()).toBe(0);
  const shows = (text = MARKUP) => sees(page.locator("main"), text).then(noMarkup);
  await machine.task.start({ prompt: MARKUP });
  await machine.task.decide(MARKUP, { why: MARKUP });
  await machine.files.write(`${MARKUP}.html`, HTML);
  await machine.files.write("photo\u202egnp.exe", "");
  await machine.network.allow(api, { writes: "ask", wait: 0 });
  await machine.exec(["curl", "-d", MARKUP, `https://${api}/`]);
  await machine.exec(["echo", `said ${MARKUP}`]);
  await machine.commands.start(
    `printf '\\e]0;retitled\\a\\e]8;;javascript:alert(1)\\aclick me\\e]8;;\\a %s' '${MARKUP}'; sleep 600`,
    { tty: true },
  );
  await machine.services.add("web", "python3 -m http.server 3000", { port: 3000 });

  await signIn(page, berth, `machines/${machine.id}`);
  await shows();
  await openTab(page, "Terminal");
  await sees(page.locator(".xterm-rows"), MARKUP);
  await page.locator(".xterm-screen").click({ position: { x: 20, y: 8 } });
  await noMarkup();
  expect(await page.title()).not.toContain("retitled");

  await openTab(page, "Files");
  await shows("photo\\u202egnp.exe");
  await button(page, `${MARKUP}.html`).click();
  await shows(HTML);
  const [saved] = await Promise.all([page.waitForEvent("download"), button(page, "Download").click()]);
  expect(await readFile(await saved.path(), "utf8")).toBe(HTML);
  await button(page, "Edit").click();
  await page.getByLabel("Contents").fill("mine");
  await machine.files.write(`${MARKUP}.html`, "the agent's");
  await button(page, "Save").click();
  await sees(page, "has changed since you opened it");
  await machine.sleep();
  await sees(page.locator(".page-head"), "asleep");
  expect(await page.getByLabel("Contents").inputValue()).toBe("mine");
  await button(page, "Discard").click();
  await page
    .locator("[type=file]")
    .setInputFiles({ name: "up.bin", mimeType: "text/plain", buffer: Buffer.of(0, 255) });
  await sees(page, "Uploaded 1 file");
  expect([...(await machine.files.read("up.bin"))]).toEqual([0, 255]);
  await machine.files.write("unlisted", "the agent's");
  await page.locator("[type=file]").setInputFiles({ name: "unlisted", mimeType: "text/plain", buffer: Buffer.of() });
  await sees(page, "Replace what is there?");
  await button(page, "Cancel").click();
  expect(await sh(machine, "cat unlisted")).toBe("the agent's");

  await openTab(page, "Timeline");
  await button(page, /^echo 'said/).click();
  await sees(page.locator(".block"), `said ${MARKUP}`);
  await noMarkup();

  await openTab(page, "Services");
  const [preview] = await Promise.all([page.context().waitForEvent("page"), button(page, "Open port 3000").click()]);
  await sees(preview, "up.bin");
  const reach = await preview.evaluate(async (url) => {
    const frame = Object.assign(document.createElement("iframe"), { src: `${url}/console/` });
    await new Promise((loaded) => document.body.appendChild(frame).addEventListener("load", loaded));
    const answer = await fetch(`${url}/v1/me`, { credentials: "include" }).catch(() => "blocked");
    return { opener, stored: localStorage.length, answer };
  }, server.url);
  expect(reach).toEqual({ opener: null, stored: 0, answer: "blocked" });
  expect(preview.frames()[1]?.url()).toMatch(/^chrome-error:/);
  await preview.close();

  for (const section of ["Inbox", "Tasks"]) {
    await openSection(page, section);
    await page.getByRole("heading", { name: section }).waitFor();
    await shows();
  }
  await page.getByRole("link", { name: MARKUP }).click();
  await sees(page.locator(".decisions"), MARKUP);
  await noMarkup();
  expect(await page.context().cookies(server.url)).toEqual([]);
});

test("looking neither keeps a machine awake nor wakes it, and a read key is offered no change", async ({
  page,
  berth,
  machine,
  server,
}) => {
  const TABS = ["Overview", "Files", "Desktop", "Services", "Network", "Timeline", "Lineage", "Terminal"];
  await machine.commands.start("echo rea''dy; sleep 600", { tty: true });
  await machine.snapshot("mark");
  await signIn(page, berth, `machines/${machine.id}/terminal`);
  await sees(page, "ready");
  await machine.update({ sleepAfter: 3 });
  await sees(page, "The machine is asleep");
  for (const tab of TABS) await openTab(page, tab);
  await sees(page, "ready");
  await page.setViewportSize({ width: 1200, height: 700 });

  await button(page, "Sign out").click();
  await page.getByLabel("paste an API key").fill("berth_wrong");
  await page.keyboard.press("Enter");
  await sees(page, "This API key is wrong");
  const reader = await berth.keys.create({ scope: "read" });
  await page.getByLabel("paste an API key").fill(reader.key);
  await page.keyboard.press("Enter");
  await sees(page, "This key cannot type");
  expect(await page.evaluate(() => JSON.stringify(localStorage))).not.toContain(reader.key);
  const CHANGES = /^(New|Add|Fork|Wake|Start|End|Kill|Open|Grant|More|Actions)\b/;
  for (const tab of TABS) {
    await openTab(page, tab);
    expect(await page.getByRole("button", { name: CHANGES }).allInnerTexts(), tab).toEqual([]);
  }
  for (const section of ["Inbox", "Tasks", "Environments", "Secrets", "Usage", "Machines"]) {
    await openSection(page, section);
    await page.getByRole("heading", { name: section, exact: true }).waitFor();
    await page.getByRole("progressbar").first().waitFor({ state: "detached" });
    expect(await page.getByRole("button", { name: CHANGES }).or(page.getByRole("alert")).count(), section).toBe(0);
  }
  expect(await machine.timeline.list({ kind: "machine.woke" }).toArray()).toEqual([]);

  await berth.keys.delete(reader.id);
  await sees(page, "Your session has ended");
  const { url } = await berth.consoleLink();
  await server.fetch("/console/session", {
    method: "POST",
    key: null,
    headers: { authorization: `Code ${url.split("=")[1]}` },
  });
  await page.goto(url);
  await sees(page, "This link has been used");
});

test("a person takes over a desktop, the agent's click is refused, and control is handed back", async ({
  page,
  berth,
}) => {
  const { id, desktop, browser, files } = await berth.machines.create({ image: "desktop" });
  await desktop.start({ mode: "browser", width: 640, height: 480 });
  await files.write(
    "/tmp/form.html",
    `<textarea aria-label=Notes style="position:fixed;inset:0;width:100%" onclick="value += event.shiftKey ? '[shifted]' : '[click]'"></textarea>`,
  );
  await browser.open("file:///tmp/form.html");
  await desktop.askForPerson("Please log in");

  await signIn(page, berth, "inbox");
  await page.getByRole("link", { name: "Open desktop" }).click();
  await page.waitForURL(`**/machines/${id}/desktop`);
  await sees(page, "Please log in");
  const screen = page.locator(".desktop-screen canvas[width='640']");
  await screen.waitFor();
  await page.getByText("Connecting…").waitFor({ state: "detached" });
  await button(page, "Take over").click();
  await sees(page, "You have control");
  await sees(page.locator(".stage"), "Please log in");
  await expect(desktop.mouse.click(300, 300)).rejects.toMatchObject({ code: "person_has_control" });
  const waiting = desktop.waitForHandBack();

  await screen.click();
  await page.keyboard.type("cg1 ");
  // Out and in again by keyboard, which leaves no Shift held.
  await page.keyboard.press("Shift+Escape");
  await button(page, "Hand back").press("Tab");
  await page.keyboard.type("typed");
  await screen.click();
  await button(page, "With a note…").click();
  await page.keyboard.type("logged in\n");
  expect((await waiting).lastHandBack).toMatchObject({ how: "handedBack", note: "logged in" });
  await sees(page, "You are watching");
  await desktop.mouse.click(300, 300);
  await expect.poll(async () => (await browser.read()).tree, PATIENCE).toContain("cg1 typed[click][click]");

  await button(page, "Take over").click();
  await sees(page, "You have control");
  await openTab(page, "Overview");
  expect((await desktop.waitForHandBack()).lastHandBack?.how).toBe("left");
});
