// xterm.js, set up for a guest's bytes and the page's Content Security Policy.
import { type ITheme, Terminal } from "@xterm/xterm";

const THEME: ITheme = {
  background: "#0d1015",
  foreground: "#d5dae1",
  cursor: "#6cc3e0",
  selectionBackground: "#2b4a5e",
  red: "#f28b82",
  green: "#7ccf9b",
  yellow: "#e6c170",
  blue: "#7db4f5",
  magenta: "#c9a0f0",
  cyan: "#6cc3e0",
  brightBlack: "#7d8794",
  brightGreen: "#93e0b0",
  brightBlue: "#9cc7fa",
};
export const FONT = '13px "JetBrains Mono"';

function setAttribute(this: HTMLElement, name: string, value: string): void {
  if (name === "style") this.style.cssText = value;
  else HTMLElement.prototype.setAttribute.call(this, name, value);
}

// xterm makes style sheets, which need the page's nonce, and colours cells by a `style` attribute, which the policy allows
// only as a property. Its `documentOverride` option misses one of the sheets, so this is done for the whole document.
const createElement = document.createElement.bind(document);
document.createElement = (name: string, options?: ElementCreationOptions) => {
  const element = createElement(name, options);
  if (name === "style") element.nonce = document.querySelector<HTMLElement>("link[nonce]")?.nonce ?? "";
  if (name === "span") element.setAttribute = setAttribute;
  return element;
};

export function createTerminal(): Terminal {
  const terminal = new Terminal({
    theme: THEME,
    fontFamily: '"JetBrains Mono", monospace',
    fontSize: 13,
    lineHeight: 1.25,
    scrollback: 10_000,
  });
  // A link's text can hide where it leads, so it stays text. No add-on gives the guest the clipboard or the title.
  terminal.parser.registerOscHandler(8, () => true);
  // Ctrl-Shift-C copies, as in other terminals, in place of opening the browser's tools.
  terminal.attachCustomKeyEventHandler((event) => {
    if (!(event.ctrlKey && event.shiftKey && event.code === "KeyC")) return true;
    event.preventDefault();
    document.execCommand("copy");
    return false;
  });
  return terminal;
}
