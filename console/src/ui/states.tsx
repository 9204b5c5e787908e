import type { Icon } from "@primer/octicons-react";
import type { ReactNode } from "react";
import { Problem } from "./problem.tsx";
import { Copyable } from "./text.tsx";

interface EmptyProps {
  icon: Icon;
  title: string;
  children?: ReactNode;
  /** What does the same from a shell. */
  command?: string;
  action?: ReactNode;
}

export function Empty({ icon: Glyph, title, children, command, action }: EmptyProps) {
  return (
    <div className="empty">
      <span className="emblem">
        <Glyph size={20} />
      </span>
      <h3>{title}</h3>
      {children && <p className="muted">{children}</p>}
      {action}
      {command && <Copyable text={command} />}
    </div>
  );
}

export function Loading() {
  return (
    <div className="loading" role="progressbar" aria-label="Loading">
      <i />
      <i />
      <i />
    </div>
  );
}

interface Outcome<Data> {
  data: Data | undefined;
  error: Error | null;
  refetch: () => Promise<unknown>;
}

/** What was last read stays on screen while the server is away, but not once it is known to be gone. */
export function Loaded<Data>({ query, children }: { query: Outcome<Data>; children: (data: Data) => ReactNode }) {
  const { data, error } = query;
  const isGone = error && "status" in error && error.status === 404;
  if (data !== undefined && !isGone) return children(data);
  if (!error) return <Loading />;
  return (
    <div className="empty">
      <Problem error={error} />
      <button type="button" className="button" onClick={() => void query.refetch()}>
        Try again
      </button>
    </div>
  );
}
