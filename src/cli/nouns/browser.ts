import { text } from "node:stream/consumers";
import type { Browser, BrowserPage, ClickSettings, Direction, PageOptions } from "@berth/sdk";
import type { Command } from "commander";
import { pageAsText } from "../../contract/page-text.ts";
import { connect } from "../client.ts";
import { examples, JSON_FLAG, type JsonFlag, number } from "../flags.ts";
import { print, printJson } from "../text/print.ts";

/** Each action's flags are the options of its method. */
type Flags = PageOptions & ClickSettings;
type Act = (browser: Browser, words: [string, string, ...string[]], flags: Flags) => Promise<BrowserPage>;

const browserOf = (machine: string): Browser => connect().machines.ref(machine).browser;

export function registerBrowser(program: Command): void {
  const group = program
    .command("browser")
    .description("use a machine's browser as text")
    .addHelpText("after", examples("berth browser open dev https://example.test", "berth browser click dev e4"));

  function on(usage: string, description: string, act: Act): Command {
    const [name = "", ...rest] = usage.split(" ");
    const command = group.command([name, "<machine>", ...rest].join(" "));
    return command
      .description(description)
      .option("--timeout <duration>", "how long the page may take (30s)")
      .option("--limit <characters>", "print this much of the tree (20000)", number)
      .option(...JSON_FLAG)
      .action(async () => {
        const [machine = "", ...words] = command.args;
        const { json, project: _, ...flags } = command.opts<Flags & JsonFlag & { project?: string }>();
        const page = await act(browserOf(machine), words as Parameters<Act>[1], flags);
        await (json ? printJson(page) : print(pageAsText(page).split("\n")));
      });
  }

  on("open <url>", "go to an address", (it, [url], flags) => it.open(url, flags)).option("--new-tab", "in a new tab");
  on("read", "print the page, with references", (it, _, flags) => it.read(flags)).option(
    "--offset <n>",
    "read on from here",
    number,
  );
  on("click <ref>", "click an element", (it, [ref], flags) => it.click(ref, flags))
    .option("--button <button>", "left, middle or right")
    .option("--count <n>", "2 is a double click", number);
  on("hover <ref>", "point at an element", (it, [ref], flags) => it.hover(ref, flags));
  on("type <ref> <text>", "fill a field; - reads stdin", async (it, [ref, typed], flags) =>
    it.type(ref, typed === "-" ? await text(process.stdin) : typed, flags),
  ).option("--submit", "press Enter afterwards");
  on("select <ref> <option...>", "choose from a list", (it, [ref, ...all], flags) => it.select(ref, all, flags));
  on("upload <ref> <path...>", "fill a file field", (it, [ref, ...all], flags) => it.upload(ref, all, flags));
  on("press <keys>", "press a key, such as Enter or Control+a", (it, [keys], flags) => it.press(keys, flags));
  on("scroll <direction>", "up, down, left or right", (it, [way], flags) => it.scroll(way as Direction, flags))
    .option("--ref <ref>", "over this element")
    .option("--pixels <n>", "600 by default", number);
  on("wait <text>", "wait for text to appear", (it, [wanted], flags) => it.waitFor(wanted, flags)).option(
    "--gone",
    "or to go",
  );
  on("back", "go back", (it, _, flags) => it.back(flags));
  on("forward", "go forward", (it, _, flags) => it.forward(flags));
  on("reload", "load the page again", (it, _, flags) => it.reload(flags));
  on("tab <tab>", "switch to a tab", (it, [tab], flags) => it.switchTab(tab, flags));
  on("close [tab]", "close a tab", (it, [tab], flags) => it.closeTab({ tab, ...flags }));
  on("accept [text]", "accept a dialog", (it, [reply], flags) => it.answerDialog(true, { text: reply, ...flags }));
  on("dismiss", "dismiss a dialog", (it, _, flags) => it.answerDialog(false, flags));
  group
    .command("cdp <machine>")
    .description("print an address for one DevTools connection, made within a minute")
    .action(async (machine: string) => print(await browserOf(machine).cdpUrl()));
}
