// One Chromium for a file, and a fresh profile for each test.
import type { Berth } from "@berth/sdk";
import { type Browser, chromium, type Locator, type Page } from "playwright-core";
import { expect } from "vitest";
import { chromiumOptions } from "../harness/chromium.ts";
import { PATIENCE, type testWith } from "../harness/index.ts";

/** With `page`. A script's error, a breach of the page's policy, a pop-up dialog or a request to elsewhere fails a test. */
export function withBrowser(test: ReturnType<typeof testWith>) {
  return test.extend<{ browser: Browser; page: Page }>({
    browser: [
      // oxlint-disable-next-line no-empty-pattern -- vitest reads a fixture's needs from this pattern.
      async ({}, use) => {
        await using browser = await chromium.launch(chromiumOptions());
        await use(browser);
      },
      { scope: "file" },
    ],
    async page({ browser, server }, use) {
      await using context = await browser.newContext({ reducedMotion: "reduce", locale: "en-US" });
      context.setDefaultTimeout(PATIENCE.timeout);
      const page = await context.newPage();
      const faults: string[] = [];
      page.on("pageerror", (error) => faults.push(String(error.stack)));
      page.on("dialog", (dialog) => faults.push(`dialog: ${dialog.message()}`));
      page.on("console", (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()));
      page.on("request", (request) => new URL(request.url()).origin === server.url || faults.push(request.url()));
      await use(page);
      expect(faults).toEqual([]);
    },
  });
}

export async function signIn(page: Page, berth: Berth, at = ""): Promise<void> {
  await page.goto((await berth.consoleLink({ page: at })).url);
}

export const button = (within: Page | Locator, name: string | RegExp): Locator =>
  within.getByRole("button", { name, exact: true }).first();

export const sees = (within: Page | Locator, text: string | RegExp): Promise<void> =>
  within.getByText(text).first().waitFor();

export async function openTab(page: Page, name: string): Promise<void> {
  await page.getByLabel("Views of this machine").getByRole("link", { name }).click();
  await page.locator(".tabs [aria-current]", { hasText: name }).waitFor();
  await page.getByRole("progressbar").first().waitFor({ state: "detached" });
}

export const openSection = (page: Page, name: string): Promise<void> =>
  page.getByLabel("Sections").getByRole("link", { name }).click();
