// What an agent does on a desktop. The program in the machine is handed these as they are.
import { z } from "zod";
import { LABEL_CHARACTERS, MAX_TABS, TREE_CHARACTERS } from "../guest/desktop.ts";
import { duration, GuestPath, text } from "./values.ts";

const Ref = z
  .string()
  .regex(/^e\d{1,9}$/, "must be a reference from the page's tree, such as e12")
  .describe("From the page's tree. It lasts until its element goes.");
const TabId = z.string().regex(/^t\d{1,9}$/, "must be a tab's id, such as t1");
const Typed = text(64 * 1024);
const Keys = z
  .string()
  .regex(/^((Control|Shift|Alt|Meta)\+){0,4}(\w{1,30}|[ -~])$/, "must be a key such as Enter, a or Control+Shift+Tab")
  .describe("A character or a key's name, after any of Control+, Shift+, Alt+ and Meta+.");
const Direction = z.enum(["up", "down", "left", "right"]);
const Button = z.enum(["left", "middle", "right"]).default("left");
const Clicks = z.int().min(1).max(3).default(1);

const Answering = {
  timeout: duration(1, 300).default(30).describe("How long the page may take."),
  limit: z.int().min(0).max(TREE_CHARACTERS).default(20_000).describe("Characters of the tree to answer with."),
};

function onPage<const Action extends string, Shape extends z.ZodRawShape>(action: Action, shape: Shape) {
  return z.strictObject({ action: z.literal(action), ...shape, ...Answering });
}

export const BrowserAction = z
  .discriminatedUnion("action", [
    onPage("read", { offset: z.int().min(0).default(0).describe("The `nextOffset` of the answer before.") }),
    onPage("open", {
      url: text(8192).refine(
        (url) => /^(https?:\/\/|file:\/\/|about:blank$)/i.test(url) && URL.canParse(url),
        "must be an http://, https:// or file:// address",
      ),
      newTab: z.boolean().optional(),
    }),
    onPage("click", { ref: Ref, button: Button, count: Clicks }),
    onPage("hover", { ref: Ref }),
    onPage("type", {
      ref: Ref,
      text: Typed.describe("It takes the place of what the field holds."),
      submit: z.boolean().optional().describe("Press Enter afterwards."),
    }),
    onPage("select", { ref: Ref, options: z.array(text(1024)).min(1).max(100).describe("Labels or values.") }),
    onPage("upload", { ref: Ref, paths: z.array(GuestPath.startsWith("/", "must be absolute")).min(1).max(100) }),
    onPage("press", { keys: Keys }),
    onPage("scroll", { direction: Direction, ref: Ref.optional(), pixels: z.int().min(1).max(1e6).default(600) }),
    onPage("wait", { text: text(1024).min(1), gone: z.boolean().optional().describe("Wait for it to go instead.") }),
    onPage("back", {}),
    onPage("forward", {}),
    onPage("reload", {}),
    onPage("switchTab", { tab: TabId }),
    onPage("closeTab", { tab: TabId.optional() }),
    onPage("answerDialog", { accept: z.boolean(), text: Typed.optional().describe("For a prompt.") }),
  ])
  .meta({ id: "BrowserAction" });
export type BrowserAction = z.output<typeof BrowserAction>;

const Label = z.string().max(LABEL_CHARACTERS);

export const BrowserPage = z
  .object({
    url: Label,
    title: Label,
    loading: z.boolean(),
    tree: z
      .string()
      .max(TREE_CHARACTERS)
      .describe('The accessibility tree, a node a line, as in `button "Save" [e12]`. Empty while a dialog is open.'),
    nextOffset: z.int().nullable().describe("Where to read on from, if the tree was cut."),
    dialog: z.object({ type: z.enum(["alert", "confirm", "prompt", "beforeunload"]), message: Label }).nullable(),
    tabs: z.array(z.object({ id: TabId, url: Label, title: Label, current: z.boolean() })).max(MAX_TABS),
  })
  .meta({ id: "BrowserPage" });
export type BrowserPage = z.output<typeof BrowserPage>;

const Pixel = z.int().min(0).max(8191);
const Point = { x: Pixel, y: Pixel };

export const DesktopInput = z
  .discriminatedUnion("action", [
    z.strictObject({ action: z.literal("move"), ...Point }),
    z.strictObject({ action: z.literal("click"), ...Point, button: Button, count: Clicks }),
    z.strictObject({ action: z.literal("drag"), ...Point, toX: Pixel, toY: Pixel }),
    z.strictObject({
      action: z.literal("scroll"),
      ...Point,
      direction: Direction,
      steps: z.int().min(1).max(100).default(3),
    }),
    z.strictObject({ action: z.literal("type"), text: text(8192) }),
    z.strictObject({ action: z.literal("press"), keys: Keys }),
  ])
  .meta({ id: "DesktopInput" });
export type DesktopInput = z.output<typeof DesktopInput>;
