// How the window manager and the panel look and behave.
import type { DesktopMode } from "../contract/api/desktop.ts";
import { DESKTOP_DIRECTORY } from "../contract/guest/desktop.ts";

export const BACKGROUND = "#27303b";
const PANEL_HEIGHT = 34;
export const TERMINAL = ["xterm", "-ls", "-fa", "Monospace", "-fs", "11", "-bg", "#14181d", "-fg", "#e3e7ec"];
/** A connection to it opens a window of the desktop's own browser. */
export const LAUNCHER = `${DESKTOP_DIRECTORY}/open-browser`;

const LAUNCHERS = { Terminal: TERMINAL.join(" "), Browser: `nc -zU ${LAUNCHER}` };

const actions = (...names: string[]): string => names.map((name) => `<action name="${name}"/>`).join("");
const bind = (event: string, what: string, button = "Left"): string =>
  `<mousebind button="${button}" action="${event}">${what}</mousebind>`;
const RAISE = bind("Press", actions("Focus", "Raise"));

const MOUSE = {
  Client: RAISE,
  Titlebar: RAISE + bind("Drag", actions("Move")) + bind("DoubleClick", actions("ToggleMaximize")),
  "Top Left Right Bottom TLCorner TRCorner BLCorner BRCorner": bind("Drag", actions("Resize")),
  Close: bind("Click", actions("Close")),
  Maximize: bind("Click", actions("ToggleMaximize")),
  Iconify: bind("Click", actions("Iconify")),
};

const openbox = (mode: DesktopMode): string => `<?xml version="1.0"?>
<openbox_config xmlns="http://openbox.org/3.4/rc">
<theme><name>Clearlooks</name><titleLayout>LIMC</titleLayout><keepBorder>no</keepBorder></theme>
<desktops><number>1</number></desktops>
<menu><file>${DESKTOP_DIRECTORY}/menu.xml</file></menu>
<keyboard><keybind key="A-Tab">${actions("NextWindow")}</keybind></keyboard>
<mouse>${Object.entries(MOUSE)
  .map(([name, binds]) => `<context name="${name}">${binds}</context>`)
  .join("\n")}</mouse>
<applications>
<application role="browser"><maximized>yes</maximized>${mode === "browser" ? "<decor>no</decor>" : ""}</application>
<application class="XTerm" title="xterm"><position><x>center</x><y>center</y></position></application>
</applications>
</openbox_config>
`;

const PANEL = `background_color = #14181d 100
rounded = 4
background_color = #3b4756 100
rounded = 4
background_color = #222a33 100
panel_items = ${"P".repeat(Object.keys(LAUNCHERS).length)}T
panel_size = 100% ${PANEL_HEIGHT}
panel_padding = 4 4 4
panel_background_id = 1
taskbar_padding = 8 0 4
task_maximum_size = 220 26
task_padding = 6 4 6
task_font = Sans 9
task_font_color = #e3e7ec 100
task_background_id = 3
task_active_background_id = 2
mouse_left = toggle_iconify
${Object.entries(LAUNCHERS)
  .map(
    ([label, command]) => `button = new
button_text = ${label}
button_lclick_command = ${command.replace(/#\w+/g, "'$&'")}
button_font = Sans Bold 9
button_font_color = #e3e7ec 100
button_padding = 10 4
button_background_id = 2`,
  )
  .join("\n")}
`;

export const settingsFiles = (mode: DesktopMode): Record<string, string> => ({
  "openbox.xml": openbox(mode),
  "menu.xml": '<openbox_menu xmlns="http://openbox.org/3.4/menu"><menu id="root-menu" label=""/></openbox_menu>\n',
  tint2rc: `rounded = 0\n${PANEL}`,
});
