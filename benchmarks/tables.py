"""Markdown tables, printed a row at a time since each takes a while to measure."""


def print_table(heading, rows, cell_text=str):
    print(f"| {' | '.join(heading)} |\n|{'---|' * len(heading)}")
    for row in rows:
        print(f"| {' | '.join(map(cell_text, row))} |", flush=True)
    print()
