import { ChevronRightIcon } from "@primer/octicons-react";
import { type ReactNode, useState } from "react";

/** A line that opens in place. What is inside is made, and so loaded, only then. */
export function Fold({ line, open = false, children }: { line: ReactNode; open?: boolean; children: ReactNode }) {
  const [isOpen, setOpen] = useState(open);
  return (
    <>
      <button type="button" className="fold opens" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        {line}
        <ChevronRightIcon size={14} className="chevron" />
      </button>
      {isOpen && <div className="folded">{children}</div>}
    </>
  );
}
