import { KebabHorizontalIcon } from "@primer/octicons-react";
import { useEffect, useRef, useState } from "react";
import { type Action, perform } from "./button.tsx";
import { arrowsMoveAmong } from "./keys.ts";

function Items({ actions, under, onClose }: { actions: Action[]; under: DOMRect; onClose: () => void }) {
  const menu = useRef<HTMLDivElement>(null);
  useEffect(() => menu.current?.showPopover(), []);
  const fitsBelow = under.bottom + actions.length * 30 + 16 < innerHeight;
  const place = fitsBelow ? { top: under.bottom + 4 } : { bottom: innerHeight - under.top + 4 };
  return (
    <div
      ref={menu}
      popover="auto"
      role="menu"
      className="menu"
      style={{ ...place, right: document.body.clientWidth - under.right }}
      onToggle={({ newState }) => (newState === "closed" ? onClose() : menu.current?.querySelector("button")?.focus())}
      onKeyDown={arrowsMoveAmong("button")}
    >
      {actions.map(({ label, icon: Glyph, danger, run }) => (
        <button
          key={label}
          type="button"
          role="menuitem"
          className={danger ? "bad" : undefined}
          onClick={() => {
            menu.current?.hidePopover();
            void perform(run);
          }}
        >
          {Glyph && <Glyph size={14} />} {label}
        </button>
      ))}
    </div>
  );
}

export function Menu({ label, actions }: { label: string; actions: Action[] }) {
  const [under, setUnder] = useState<DOMRect>();
  if (actions.length === 0) return null;
  return (
    <>
      <button
        type="button"
        className="button quiet square"
        aria-label={label}
        aria-haspopup="menu"
        aria-expanded={Boolean(under)}
        onClick={({ currentTarget }) => setUnder(currentTarget.getBoundingClientRect())}
      >
        <KebabHorizontalIcon />
      </button>
      {under && <Items actions={actions} under={under} onClose={() => setUnder(undefined)} />}
    </>
  );
}
