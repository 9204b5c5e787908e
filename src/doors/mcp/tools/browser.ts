import { z } from "zod";
import { desktopRoutes } from "../../../contract/api/desktop.ts";
import { BrowserAction, DesktopInput } from "../../../contract/api/desktop-actions.ts";
import { TREE_CHARACTERS } from "../../../contract/guest/desktop.ts";
import { pageAsText } from "../../../contract/page-text.ts";
import { askForPerson } from "../../../core/desktop/requests.ts";
import { getDesktop } from "../../../core/desktop/status.ts";
import { sendInput, takeScreenshot, useBrowser } from "../../../core/desktop/use.ts";
import { LONGEST_WAIT } from "../command-output.ts";
import { type Context, checked, tool } from "../tool.ts";
import { machine } from "./arguments.ts";

const ON_THE_PAGE = BrowserAction.options.map((option) => option.shape.action.value);

async function awaitHandBack({ core, caller, signal }: Context, reference: string): Promise<string> {
  const { control, request, lastHandBack } = await getDesktop(core, caller, reference, { wait: LONGEST_WAIT }, signal);
  if (control || request) return `${control ? "a person has control" : "nobody has come yet"}; waitForPerson waits on`;
  return `you have control${lastHandBack?.note ? `; the person said: ${lastHandBack.note}` : ""}`;
}

export const browserTool = tool({
  name: "browser",
  description:
    "Use Chromium in a machine of the `desktop` image. Each action answers with the page as a tree, whose references (e12) you click " +
    "and type into. `type` replaces a field's text. `screenshot` and `clickAt` are for what the tree does not show. " +
    "`askPerson` asks somebody to take over, as for a login (say why in text), and `waitForPerson` waits for them to hand back.",
  input: z.object({
    machine,
    action: z.enum([...ON_THE_PAGE, "screenshot", "clickAt", "askPerson", "waitForPerson"]),
    url: z.string().optional().describe("For open."),
    ref: z.string().optional().describe("For click, hover, type, select and upload."),
    text: z.string().optional().describe("For type, for askPerson, and for wait, which waits until the page shows it."),
    submit: z.boolean().optional().describe("For type: press Enter afterwards."),
    keys: z.string().optional().describe("For press, such as Enter or Control+a."),
    options: z.array(z.string()).optional().describe("For select."),
    paths: z.array(z.string()).optional().describe("For upload."),
    direction: z.enum(["up", "down", "left", "right"]).optional().describe("For scroll."),
    tab: z.string().optional().describe("For switchTab and closeTab."),
    accept: z.boolean().optional().describe("For answerDialog."),
    offset: z.int().optional().describe("For read: where an earlier result said to read on from."),
    x: z.int().optional().describe("For clickAt, in the screenshot's pixels."),
    y: z.int().optional(),
  }),
  async run({ machine: reference, ...input }, context) {
    const { core, caller, settings, signal } = context;
    if (input.action === "askPerson") {
      const { text } = checked(z.object({ text: desktopRoutes.askForPerson.body.shape.reason }), input);
      await askForPerson(core, caller, reference, text);
      return "asked, in the console's inbox; waitForPerson waits for them";
    }
    if (input.action === "waitForPerson") return awaitHandBack(context, reference);
    if (input.action === "clickAt")
      await sendInput(core, caller, reference, checked(DesktopInput, { ...input, action: "click" }), signal);
    if (input.action === "clickAt" || input.action === "screenshot") {
      return { mimeType: "image/png", bytes: await takeScreenshot(core, caller, reference, signal) };
    }
    const action = checked(BrowserAction, { ...input, limit: Math.min(settings.budget, TREE_CHARACTERS) });
    return pageAsText(await useBrowser(core, caller, reference, action, signal));
  },
});
