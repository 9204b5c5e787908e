import { closeDialog, Dialog, openDialog } from "../ui/dialog.tsx";
import { useSections } from "./sections.ts";

export const COMMAND_KEY = /Mac|iP/.test(navigator.userAgent) ? "⌘" : "Ctrl";

function Shortcuts() {
  const lines = [
    ["Search and commands", `${COMMAND_KEY} K`],
    ["Filter this page", "/"],
    ["Move in a list", "j k"],
    ["New machine", "c"],
    ["A machine's tabs", "1 … 8"],
    ["Leave a terminal", "Shift Esc"],
    ...useSections().map(({ label, key }) => [label, `g ${key}`]),
  ];
  return (
    <Dialog label="Keyboard shortcuts">
      <form>
        <h2>Keyboard shortcuts</h2>
        <ul className="shortcuts">
          {lines.map(([what, keys]) => (
            <li key={what}>
              {what} <kbd>{keys}</kbd>
            </li>
          ))}
        </ul>
        <footer>
          <button type="button" className="button" onClick={closeDialog}>
            Close
          </button>
        </footer>
      </form>
    </Dialog>
  );
}

export const openShortcuts = (): void => openDialog(<Shortcuts />);
