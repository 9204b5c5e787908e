import { Fragment, type ReactElement, type ReactNode, useLayoutEffect, useRef, useState } from "react";
import { refresh } from "../api/queries.ts";
import { printable } from "../format.ts";
import { createStore } from "../store.ts";
import { Problem } from "./problem.tsx";
import { complain } from "./toasts.tsx";

const shown = createStore<{ id: number; content: ReactElement } | undefined>(undefined);
let lastId = 0;

/** One at a time: it takes the place of any other. */
export const openDialog = (content: ReactElement): void => shown.set({ id: ++lastId, content });
export const closeDialog = (): void => shown.set(undefined);

export function Dialogs() {
  const dialog = shown.use();
  return dialog && <Fragment key={dialog.id}>{dialog.content}</Fragment>;
}

export function Dialog({ label, kind = "", children }: { label: string; kind?: string; children: ReactNode }) {
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog?.showModal();
    // Closing it, and not only removing it, gives the focus back.
    return () => dialog?.close();
  }, []);
  return (
    <dialog ref={element} className={kind} aria-label={label} onCancel={closeDialog}>
      {children}
    </dialog>
  );
}

export interface Answers {
  /** Undefined if it was left empty. */
  text: (name: string) => string | undefined;
  /** Split at commas and line breaks. */
  list: (name: string) => string[];
  all: (name: string) => string[];
  has: (name: string) => boolean;
}

export function answersIn(form: HTMLFormElement): Answers {
  const data = new FormData(form);
  const all = (name: string) => data.getAll(name).filter((value) => typeof value === "string");
  const text = (name: string) => all(name)[0]?.trim() || undefined;
  const list = (name: string) => (text(name) ?? "").split(/[,\n]/).flatMap((part) => part.trim() || []);
  return { all, text, list, has: (name) => data.has(name) };
}

interface FormProps {
  title: string;
  /** The button's text. */
  verb: string;
  danger?: boolean;
  children: ReactNode;
  submit: (answers: Answers) => Promise<unknown>;
}

/** It closes once `submit` has succeeded, and otherwise shows why not, with all that was typed. */
export function FormDialog({ title, verb, danger, children, submit }: FormProps) {
  const [state, setState] = useState<{ busy?: true; error?: unknown }>({});
  async function send(form: HTMLFormElement) {
    const own = shown.get();
    setState({ busy: true });
    try {
      await submit(answersIn(form));
      if (shown.get() === own) closeDialog();
    } catch (error) {
      if (shown.get() === own) setState({ error });
      else complain(error);
    }
    refresh();
  }
  return (
    <Dialog label={title}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          if (!state.busy) void send(event.currentTarget);
        }}
      >
        <h2>{printable(title)}</h2>
        {children}
        {state.error !== undefined && <Problem error={state.error} />}
        <footer>
          <button type="button" className="button" onClick={closeDialog}>
            {state.busy ? "Close" : "Cancel"}
          </button>
          <button type="submit" className={`button primary ${danger ? "danger" : ""}`} aria-busy={state.busy}>
            {verb}
          </button>
        </footer>
      </form>
    </Dialog>
  );
}

/** Before what cannot be undone. The focus starts on Cancel. */
export function confirm(question: { title: string; consequence: string; verb: string; run: () => Promise<unknown> }) {
  openDialog(
    <FormDialog title={question.title} verb={question.verb} danger submit={question.run}>
      <p className="muted">{printable(question.consequence)}</p>
    </FormDialog>,
  );
}
