import { CheckCircleIcon, XIcon } from "@primer/octicons-react";
import type { ReactNode } from "react";
import { printable } from "../format.ts";
import { createStore } from "../store.ts";
import { Problem } from "./problem.tsx";

const SHOWN_MS = 4000;
const toasts = createStore<{ id: number; content: ReactNode }[]>([]);
let lastId = 0;

const dismiss = (id: number) => toasts.set(toasts.get().filter((toast) => toast.id !== id));

function show(content: ReactNode): number {
  toasts.set([...toasts.get().slice(-3), { id: ++lastId, content }]);
  return lastId;
}

export function tell(text: string): void {
  const id = show(
    <p className="row">
      <CheckCircleIcon className="good" /> {printable(text)}
    </p>,
  );
  setTimeout(() => dismiss(id), SHOWN_MS);
}

/** It stays until it is dismissed, since its hint may have to be copied. */
export const complain = (error: unknown): void => void show(<Problem error={error} />);

export function Toasts() {
  return (
    <div className="toasts" role="status">
      {toasts.use().map(({ id, content }) => (
        <div className="toast" key={id}>
          {content}
          <button type="button" className="button quiet square" aria-label="Dismiss" onClick={() => dismiss(id)}>
            <XIcon />
          </button>
        </div>
      ))}
    </div>
  );
}
