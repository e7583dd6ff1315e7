"""Our measurements as Markdown."""

Row = dict[str, str]


def print_columns(columns: dict[str, Row]) -> None:
    print(f"| | {' | '.join(columns)} |", "|---" * (1 + len(columns)) + "|", sep="\n")
    for name in next(iter(columns.values())):
        print(f"| {name} | {' | '.join(column[name] for column in columns.values())} |")
    print(flush=True)
