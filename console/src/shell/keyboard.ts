import { useNavigate } from "@tanstack/react-router";
import { useEffect, useEffectEvent, useRef } from "react";
import { useCan } from "../api/queries.ts";
import { openCreate } from "../machines/create.tsx";
import { openPalette } from "./palette.tsx";
import { useSections } from "./sections.ts";
import { openShortcuts } from "./shortcuts.tsx";

const find = (selector: string) => document.querySelector<HTMLElement>(selector);

export function useKeyboard(): void {
  const [navigate, sections, canOperate] = [useNavigate(), useSections(), useCan("operate")];
  const previous = useRef("");

  function meaningOf({ key, target, ctrlKey, metaKey, altKey, shiftKey }: KeyboardEvent): (() => unknown) | undefined {
    const within = (selector: string) => target instanceof Element && target.closest(selector);
    // A terminal and a desktop get every key, Tab too, so one is kept for the way out.
    if (within(".takes-keys"))
      return key === "Escape" && shiftKey ? () => find(".tabs [aria-current]")?.focus() : undefined;
    if (key === "k" && (ctrlKey || metaKey)) return openPalette;
    if (ctrlKey || metaKey || altKey || within("input, textarea, select, dialog, .menu")) return undefined;

    const afterG = previous.current === "g";
    previous.current = key;
    const section = afterG && sections.find((each) => each.key === key);
    if (section) return () => navigate({ to: section.to });
    if (/^[1-9]$/.test(key)) return () => find(`.tabs a:nth-child(${key})`)?.click();
    if (key === "j" && !within(".opens")) return () => find("main .opens")?.focus();
    if (key === "/") return () => find("main [type=search]")?.focus();
    if (key === "c" && canOperate) return () => openCreate();
    return key === "?" ? openShortcuts : undefined;
  }

  const onKey = useEffectEvent((event: KeyboardEvent) => {
    const act = meaningOf(event);
    if (!act) return;
    event.preventDefault();
    event.stopPropagation();
    act();
  });
  useEffect(() => {
    addEventListener("keydown", onKey, true);
    return () => removeEventListener("keydown", onKey, true);
  }, []);
}
