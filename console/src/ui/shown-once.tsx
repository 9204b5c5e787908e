import { closeDialog, Dialog } from "./dialog.tsx";
import { Copyable } from "./text.tsx";

export function ShownOnce({ title, text }: { title: string; text: string }) {
  return (
    <Dialog label={title}>
      <form>
        <h2>{title}</h2>
        <p className="muted">Copy it now. The server keeps nothing from which to show it again.</p>
        <Copyable text={text} />
        <footer>
          <button type="button" className="button primary" onClick={closeDialog}>
            Done
          </button>
        </footer>
      </form>
    </Dialog>
  );
}
