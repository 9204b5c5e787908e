import type { BrowserPage } from "./api/desktop-actions.ts";

/** A page as an agent or a terminal shows it. The page's own words are quoted. */
export function pageAsText({ url, title, loading, tabs, dialog, tree, nextOffset }: BrowserPage): string {
  const quoted = (text: string): string => JSON.stringify(text);
  const listed = tabs.map((tab) => `tab ${tab.id}${tab.current ? " (this one)" : ""}: ${quoted(tab.title)} ${tab.url}`);
  return [
    `page: ${quoted(title)} ${url}${loading ? " (still loading)" : ""}`,
    ...(tabs.length > 1 ? listed : []),
    ...(dialog ? [`${dialog.type} dialog, which must be answered first: ${quoted(dialog.message)}`] : []),
    ...(tree ? ["", tree.trimEnd()] : []),
    ...(tree && nextOffset !== null ? [`(there is more: read on from offset ${nextOffset})`] : []),
  ].join("\n");
}
