import { socketUrl } from "./sockets.ts";
import type { BrowserPage, ClickSettings, Direction, PageSettings } from "./types/desktop.ts";
import type { CallOptions } from "./types/values.ts";
import type { Api } from "./wire/api.ts";

export type PageOptions = PageSettings & CallOptions;

/**
 * The machine's browser, as text. Each call answers with the page as it then is, and starts the desktop if need be.
 * While a person has control, each fails with `person_has_control`.
 *
 * @example
 * const { tree } = await machine.browser.open("https://example.test"); // link "Sign in" [e4]
 * await machine.browser.click("e4");
 */
export interface Browser {
  open(url: string, options?: { newTab?: boolean } & PageOptions): Promise<BrowserPage>;
  read(options?: { offset?: number } & PageOptions): Promise<BrowserPage>;
  click(ref: string, options?: ClickSettings & PageOptions): Promise<BrowserPage>;
  hover(ref: string, options?: PageOptions): Promise<BrowserPage>;
  /** Replaces what the field holds. `submit` presses Enter afterwards. */
  type(ref: string, text: string, options?: { submit?: boolean } & PageOptions): Promise<BrowserPage>;
  /** By label or by value. */
  select(ref: string, choice: string | readonly string[], options?: PageOptions): Promise<BrowserPage>;
  /** Gives files of the machine to a file field, or clicks the button that opens one and gives them to that. */
  upload(ref: string, paths: string | readonly string[], options?: PageOptions): Promise<BrowserPage>;
  /** Such as `"Enter"` or `"Control+a"`. */
  press(keys: string, options?: PageOptions): Promise<BrowserPage>;
  scroll(direction: Direction, options?: { ref?: string; pixels?: number } & PageOptions): Promise<BrowserPage>;
  /** Waits until the page has this text, or with `gone` until it has not. */
  waitFor(text: string, options?: { gone?: boolean } & PageOptions): Promise<BrowserPage>;
  back(options?: PageOptions): Promise<BrowserPage>;
  forward(options?: PageOptions): Promise<BrowserPage>;
  reload(options?: PageOptions): Promise<BrowserPage>;
  switchTab(tab: string, options?: PageOptions): Promise<BrowserPage>;
  closeTab(options?: { tab?: string } & PageOptions): Promise<BrowserPage>;
  answerDialog(accept: boolean, options?: { text?: string } & PageOptions): Promise<BrowserPage>;
  /**
   * An address for one DevTools connection, made within a minute.
   *
   * @example
   * const browser = await chromium.connectOverCDP(await machine.browser.cdpUrl());
   */
  cdpUrl(options?: CallOptions): Promise<string>;
}

export function machineBrowser(api: Api, machine: string): Browser {
  const act = (action: string, { signal, ...rest }: PageOptions = {}, fields: object = {}) =>
    api.json<BrowserPage>("useBrowser", { params: { machine }, json: { action, ...fields, ...rest }, signal });
  return {
    open: (url, options) => act("open", options, { url }),
    read: (options) => act("read", options),
    click: (ref, options) => act("click", options, { ref }),
    hover: (ref, options) => act("hover", options, { ref }),
    type: (ref, text, options) => act("type", options, { ref, text }),
    select: (ref, choice, options) => act("select", options, { ref, options: [choice].flat() }),
    upload: (ref, paths, options) => act("upload", options, { ref, paths: [paths].flat() }),
    press: (keys, options) => act("press", options, { keys }),
    scroll: (direction, options) => act("scroll", options, { direction }),
    waitFor: (text, options) => act("wait", options, { text }),
    back: (options) => act("back", options),
    forward: (options) => act("forward", options),
    reload: (options) => act("reload", options),
    switchTab: (tab, options) => act("switchTab", options, { tab }),
    closeTab: (options) => act("closeTab", options),
    answerDialog: (accept, options) => act("answerDialog", options, { accept }),
    cdpUrl: ({ signal } = {}) => socketUrl(api, "connectToBrowser", { params: { machine }, signal }),
  };
}
