import type { KeyboardEvent } from "react";

/** The arrows, or j and k, move the focus among what `selector` finds. */
export function arrowsMoveAmong(selector: string): (event: KeyboardEvent<HTMLElement>) => void {
  return (event) => {
    const step = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1 }[event.key];
    const items = [...event.currentTarget.querySelectorAll<HTMLElement>(selector)];
    const at = items.findIndex((item) => item === event.target);
    if (!step || at < 0 || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation();
    items[at + step]?.focus();
  };
}
