// The console's one HTML page, and what a browser may do in it.
import { randomBytes } from "node:crypto";
import type { ServerResponse } from "node:http";
import { CONSOLE_PATH } from "../../contract/api/console.ts";
import { sendText } from "../http/response.ts";

export const ASSETS_PATH = `${CONSOLE_PATH}assets/`;

/** A preview that opens or frames the console, or loads a file of it, gets no hold on it. */
export const ISOLATION = {
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "origin-agent-cluster": "?1",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
  "x-frame-options": "DENY",
};

const policy = (nonce: string): string =>
  [
    "default-src 'none'",
    "script-src 'self'",
    // The terminal writes style sheets for its colours and its size.
    `style-src 'self' 'nonce-${nonce}'`,
    // The desktop's frames and its pointer arrive as data.
    "img-src 'self' data:",
    "font-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    // With no policy to make them, no string can become markup or code, even through a fault in the console.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join("; ");

const html = (nonce: string, port: number): string => `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<meta name="berth-port" content="${port}">
<title>Berth</title>
<link rel="icon" href="${ASSETS_PATH}icon.svg">
<link rel="stylesheet" href="${ASSETS_PATH}main.css" nonce="${nonce}">
<script type="module" src="${ASSETS_PATH}main.js"></script>
<noscript>The console needs JavaScript. The berth command does all that it does.</noscript>
<div id="root"></div>
</html>
`;

/** From `port`, the listener's own, the page learns whether it is seen through a tunnel. */
export function sendPage(response: ServerResponse, port: number): void {
  const nonce = randomBytes(18).toString("base64");
  response.setHeaders(new Map(Object.entries({ ...ISOLATION, "content-security-policy": policy(nonce) })));
  sendText(response, 200, "text/html; charset=utf-8", html(nonce, port));
}
