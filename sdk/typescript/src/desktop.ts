import { socketUrl } from "./sockets.ts";
import type { ClickSettings, DesktopInfo, DesktopSettings, Direction } from "./types/desktop.ts";
import type { CallOptions } from "./types/values.ts";
import type { Api } from "./wire/api.ts";
import { collect } from "./wire/bytes.ts";

/** Short enough for proxies that end a silent request. */
const WAIT_SECONDS = 25;

export interface ViewerOptions extends CallOptions {
  /** A random id of 16 to 64 characters, which ties a person's control to their VNC connection. */
  viewer?: string;
}

/** The machine's screen. While a person has control, using or seeing it fails with `person_has_control`. */
export interface Desktop {
  /** Starts it, in this boot and every later one. Other settings than the present ones start it afresh. */
  start(options?: DesktopSettings & CallOptions): Promise<DesktopInfo>;
  /** This does not wake the machine. */
  get(options?: ViewerOptions): Promise<DesktopInfo>;
  stop(options?: CallOptions): Promise<void>;
  /** A PNG. */
  screenshot(options?: CallOptions): Promise<Uint8Array>;
  readonly mouse: {
    move(x: number, y: number, options?: CallOptions): Promise<void>;
    click(x: number, y: number, options?: ClickSettings & CallOptions): Promise<void>;
    drag(x: number, y: number, toX: number, toY: number, options?: CallOptions): Promise<void>;
    scroll(x: number, y: number, direction: Direction, options?: { steps?: number } & CallOptions): Promise<void>;
  };
  readonly keyboard: {
    type(text: string, options?: CallOptions): Promise<void>;
    /** Such as `"Enter"` or `"Control+l"`. */
    press(keys: string, options?: CallOptions): Promise<void>;
  };
  readonly clipboard: {
    read(options?: ViewerOptions): Promise<string>;
    write(text: string, options?: ViewerOptions): Promise<void>;
  };
  /**
   * Shows the request in the console, and returns at once.
   *
   * @example
   * await machine.desktop.askForPerson("Please log in to the shop");
   * const { lastHandBack } = await machine.desktop.waitForHandBack();
   */
  askForPerson(reason: string, options?: CallOptions): Promise<DesktopInfo>;
  withdrawRequest(options?: CallOptions): Promise<void>;
  /** Waits until no person has control or is asked for, however long that takes. */
  waitForHandBack(options?: CallOptions): Promise<DesktopInfo>;
  /** An address for one VNC connection over a WebSocket, made within a minute. */
  vncUrl(options?: ViewerOptions): Promise<string>;
  /** For a viewer of your own. Control lasts while that viewer's connection does. */
  takeOver(viewer: string, options?: { force?: boolean } & CallOptions): Promise<DesktopInfo>;
  /** `force` ends anybody's control. */
  handBack(options: { note?: string; force?: boolean } & ViewerOptions): Promise<DesktopInfo>;
}

export function machineDesktop(api: Api, machine: string): Desktop {
  const params = { machine };
  const input = (action: string, fields: object, { signal, ...rest }: CallOptions = {}) =>
    api.json<void>("sendDesktopInput", { params, json: { action, ...fields, ...rest }, signal });
  return {
    start: ({ signal, ...json } = {}) => api.json("startDesktop", { params, json, signal }),
    get: ({ signal, ...query } = {}) => api.json("getDesktop", { params, query, signal }),
    stop: ({ signal } = {}) => api.json("stopDesktop", { params, signal }),
    screenshot: ({ signal } = {}) => api.download("takeScreenshot", { params, signal }, collect),
    mouse: {
      move: (x, y, options) => input("move", { x, y }, options),
      click: (x, y, options) => input("click", { x, y }, options),
      drag: (x, y, toX, toY, options) => input("drag", { x, y, toX, toY }, options),
      scroll: (x, y, direction, options) => input("scroll", { x, y, direction }, options),
    },
    keyboard: {
      type: (text, options) => input("type", { text }, options),
      press: (keys, options) => input("press", { keys }, options),
    },
    clipboard: {
      read: async ({ signal, ...query } = {}) =>
        (await api.json<{ text: string }>("readClipboard", { params, query, signal })).text,
      write: (text, { signal, ...rest } = {}) =>
        api.json("writeClipboard", { params, json: { text, ...rest }, signal }),
    },
    askForPerson: (reason, { signal } = {}) => api.json("askForPerson", { params, json: { reason }, signal }),
    withdrawRequest: ({ signal } = {}) => api.json("withdrawDesktopRequest", { params, signal }),
    async waitForHandBack({ signal } = {}) {
      for (;;) {
        const info = await api.json<DesktopInfo>("getDesktop", { params, query: { wait: WAIT_SECONDS }, signal });
        if (!info.control && !info.request) return info;
      }
    },
    vncUrl: ({ signal, ...query } = {}) => socketUrl(api, "watchDesktop", { params, query, signal }),
    takeOver: (viewer, { signal, ...rest } = {}) =>
      api.json("takeControl", { params, json: { viewer, ...rest }, signal }),
    handBack: ({ signal, ...json }) => api.json("handBackControl", { params, json, signal }),
  };
}
