import { type ReactNode, useState } from "react";
import { arrowsMoveAmong } from "./keys.ts";

const STEP = 100;

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ReactNode;
  /** In pixels. Those without one share the rest. */
  width?: number;
  right?: boolean;
  /** It is left out where space is short. */
  minor?: boolean;
}

interface TableProps<Row> {
  rows: Row[];
  columns: Column<Row>[];
  id: (row: Row) => string;
  empty: ReactNode;
}

/** An element with the class `opens` stands for its whole row, to the mouse and to the arrow keys. */
export function Table<Row>({ rows, columns, id, empty }: TableProps<Row>) {
  const [most, setMost] = useState(STEP);
  if (rows.length === 0) return empty;
  const classOf = ({ right, minor }: Column<Row>) => `${right ? "right" : ""} ${minor ? "minor" : ""}`;
  return (
    <div className="table" onKeyDown={arrowsMoveAmong(".opens")}>
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column.title} className={classOf(column)} style={{ width: column.width }}>
                {column.title || <span className="unseen">Actions</span>}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, most).map((row) => (
            <tr key={id(row)}>
              {columns.map((column) => (
                <td key={column.title} className={classOf(column)}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length > most && (
        <button type="button" className="more" onClick={() => setMost(most + 4 * STEP)}>
          Show more of {rows.length.toLocaleString()}
        </button>
      )}
    </div>
  );
}
