// Keeps one browser, and starts another when it is needed after that one has closed.
import { setTimeout as sleep } from "node:timers/promises";
import { repeat } from "../../lib/waiting.ts";
import { keepCookies } from "./cookies.ts";
import type { Devtools } from "./devtools.ts";
import { launch } from "./launch.ts";
import { type Tabs, watchTabs } from "./tabs.ts";

const SAVE_EVERY_MS = 3000;
/** Chromium writes a page's local storage a second after it changes. */
const STORAGE_DELAY_MS = 1300;

export interface Browser {
  devtools: Devtools;
  tabs: Tabs;
  saveCookies(): Promise<void>;
}

export function keepBrowser({ always }: { always: boolean }) {
  let running: Promise<Browser> | undefined;
  let lastUsed = 0;
  const touch = (): void => {
    lastUsed = Date.now();
  };

  async function start(): Promise<Browser> {
    const devtools = await launch();
    const saveCookies = await keepCookies(devtools.to());
    const tabs = await watchTabs(devtools);
    const saving = repeat(SAVE_EVERY_MS, saveCookies, (error) => console.error("cannot save cookies:", error));
    devtools.events.on("message", touch);
    devtools.events.once("close", () => {
      saving[Symbol.dispose]();
      running = undefined;
      // With no panel, a person would have no way to open it again.
      if (always) void sleep(1000).then(get);
    });
    return { devtools, tabs, saveCookies };
  }

  function get(): Promise<Browser> {
    running ??= start().catch((error: unknown) => {
      running = undefined;
      throw error;
    });
    return running;
  }

  return {
    get,
    /** A page may just have stored something. */
    touch,
    async openWindow(): Promise<void> {
      const open = await running;
      await (open ? open.devtools.to()("Target.createTarget", { url: "about:blank", newWindow: true }) : get());
    },
    /** Resolves once the logins that the browser has are on the disk. */
    async settle(): Promise<void> {
      await (await running)?.saveCookies();
      await sleep(Math.max(0, lastUsed + STORAGE_DELAY_MS - Date.now()));
    },
  };
}
