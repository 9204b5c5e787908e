import { writeFile } from "node:fs/promises";
import { text } from "node:stream/consumers";
import type { Desktop, DesktopInfo } from "@berth/sdk";
import { type Command, InvalidArgumentError } from "commander";
import { printableLines } from "../../lib/printable.ts";
import { connect } from "../client.ts";
import { UsageError } from "../failure.ts";
import { examples, JSON_FLAG, type JsonFlag, number } from "../flags.ts";
import { openConsole } from "../open-console.ts";
import { ago } from "../text/cells.ts";
import { print, printJson, progress, write } from "../text/print.ts";
import { printListing } from "../text/table.ts";

interface OpenFlags extends JsonFlag {
  browser?: boolean;
  full?: boolean;
  size?: { width: number; height: number };
  open: boolean;
}

const desktopOf = (machine: string): Desktop => connect().machines.ref(machine).desktop;

function size(given: string): OpenFlags["size"] {
  const [, width, height] = /^(\d+)x(\d+)$/.exec(given) ?? [];
  if (!width) throw new InvalidArgumentError("It must be WIDTHxHEIGHT, such as 1920x1080.");
  return { width: Number(width), height: Number(height) };
}

async function open(reference: string, flags: OpenFlags): Promise<void> {
  if (flags.browser && flags.full) throw new UsageError("--browser and --full rule each other out", "give one");
  const berth = connect();
  const machine = await berth.machines.get(reference);
  progress("starting the desktop");
  await machine.desktop.start({ mode: flags.browser ? "browser" : flags.full ? "full" : undefined, ...flags.size });
  await openConsole(berth, `machines/${machine.id}/desktop`, flags);
}

function show(info: DesktopInfo, { json }: JsonFlag): Promise<void> {
  if (json) return printJson(info);
  const { started, mode, width, height, control, request, lastHandBack: last } = info;
  return print([
    started ? `started: ${mode}, ${width}x${height}` : "not started",
    control ? `a person has control: ${control.by}, since ${ago(control.since)}` : "the agent has control",
    ...(request ? [`a person is asked for: ${request.reason}`] : []),
    ...(last ? [`last hand-back: ${last.by}, ${ago(last.at)} (${last.how})${last.note ? `: ${last.note}` : ""}`] : []),
  ]);
}

async function screenshot(machine: string, file: string): Promise<void> {
  if (file === "-" && process.stdout.isTTY) throw new UsageError("a picture is not for a terminal", "name a file");
  const picture = await desktopOf(machine).screenshot();
  const { locally } = await import("../../../sdk/typescript/src/local/disk.ts");
  await (file === "-" ? write(process.stdout, picture) : locally(`write ${file}`, () => writeFile(file, picture)));
}

async function clipboard(machine: string, given: string | undefined): Promise<void> {
  const { clipboard } = desktopOf(machine);
  if (given !== undefined) return clipboard.write(given === "-" ? await text(process.stdin) : given);
  const held = await clipboard.read();
  await write(process.stdout, process.stdout.isTTY ? `${printableLines(held)}\n` : held);
}

export function registerDesktop(program: Command): void {
  const desktop = program.command("desktop").description("watch a machine's screen, and take over").usage("<machine>");
  const on = (name: string, description: string, isDefault = false) =>
    desktop.command(name, { isDefault }).description(description).argument("<machine>");
  const withInfo = (command: Command) => command.option(...JSON_FLAG);

  withInfo(on("open", "start the desktop, and open it in the console (the default)", true))
    .option("--browser", "the browser alone")
    .option("--full", "with a terminal and a panel, as at first")
    .option("--size <WxH>", "1280x800 at first", size)
    .option("--no-open", "only print the link")
    .action(open);
  withInfo(on("status", "show who has control")).action(async (machine: string, flags: JsonFlag) =>
    show(await desktopOf(machine).get(), flags),
  );
  on("stop", "stop the desktop; logins stay").action((machine: string) => desktopOf(machine).stop());

  withInfo(on("ask", "ask for a person, and wait until they hand back"))
    .argument("<reason>", "what they should do")
    .option("--no-wait", "return at once")
    .action(async (machine: string, reason: string, flags: JsonFlag & { wait: boolean }) => {
      const asked = await desktopOf(machine).askForPerson(reason);
      if (flags.wait) progress(`waiting for a person: berth desktop ${asked.request?.machineName ?? machine}`);
      await show(flags.wait ? await desktopOf(machine).waitForHandBack() : asked, flags);
    });
  withInfo(on("wait", "wait until no person has control or is asked for")).action(
    async (machine: string, flags: JsonFlag) => show(await desktopOf(machine).waitForHandBack(), flags),
  );
  on("withdraw", "stop asking for a person").action((machine: string) => desktopOf(machine).withdrawRequest());
  on("release", "end a person's control").action(async (machine: string) => {
    await desktopOf(machine).handBack({ force: true });
  });
  withInfo(desktop.command("requests").description("list the machines that ask for a person")).action(
    async (flags: JsonFlag) =>
      printListing(await connect().desktopRequests(), flags, {
        columns: { MACHINE: (it) => it.machineName, ASKED: (it) => ago(it.createdAt), REASON: (it) => it.reason },
        none: "nobody asks for a person",
      }),
  );

  on("click", "click at a pixel")
    .argument("<x>", "", number)
    .argument("<y>", "", number)
    .option("--button <button>", "left, middle or right")
    .option("--count <n>", "2 is a double click", number)
    .action((machine: string, x: number, y: number, { button, count }) =>
      desktopOf(machine).mouse.click(x, y, { button, count }),
    );
  on("type", "type on the keyboard")
    .argument("<text>")
    .action((machine: string, typed: string) => desktopOf(machine).keyboard.type(typed));
  on("press", "press a key")
    .argument("<keys>", "such as Enter or Control+l")
    .action((machine: string, keys: string) => desktopOf(machine).keyboard.press(keys));
  on("clipboard", "print the clipboard, or set it").argument("[text]", "- reads stdin").action(clipboard);
  desktop.addHelpText("after", examples("berth desktop dev --browser", 'berth desktop ask dev "Please log in"'));

  program
    .command("screenshot")
    .description("save a machine's screen as a PNG")
    .argument("<machine>")
    .argument("<file>", "- is stdout")
    .action(screenshot);
}
