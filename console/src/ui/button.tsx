import type { Scope } from "@berth/sdk";
import type { Icon } from "@primer/octicons-react";
import { type ReactNode, useState } from "react";
import { refresh, useCan } from "../api/queries.ts";
import { complain } from "./toasts.tsx";

/** Something that a person can do, as a button, a menu's item or a line of the palette. */
export interface Action {
  label: string;
  icon?: Icon;
  danger?: boolean;
  run: () => unknown;
}

/** A failure becomes a toast. Work that was waited for may have changed anything, so the page is read again. */
export async function perform(run: Action["run"]): Promise<void> {
  try {
    const work = run();
    if (work instanceof Promise) await work.finally(refresh);
  } catch (error) {
    complain(error);
  }
}

interface ButtonProps extends Omit<Action, "label"> {
  children?: ReactNode;
  /** Its name, where its text alone does not tell it from others, or it has none. */
  label?: string;
  look?: "primary" | "quiet";
  /** A key with less does not see it. */
  needs?: Scope;
}

export function Button({ children, label, icon: Glyph, look, danger, needs = "read", run }: ButtonProps) {
  const [busy, setBusy] = useState(false);
  if (!useCan(needs)) return null;
  function press() {
    if (busy) return;
    setBusy(true);
    void perform(run).then(() => setBusy(false));
  }
  const classes = ["button", look, danger && "danger", !children && "square"].filter(Boolean).join(" ");
  return (
    <button type="button" className={classes} aria-label={label} title={label} aria-busy={busy} onClick={press}>
      {Glyph && <Glyph size={14} />}
      {children}
    </button>
  );
}
