"""annotator export"""

import sys
from argparse import ArgumentParser, Namespace

from annotator.cli import options
from annotator.cli.reporting import columns_read, say
from annotator.export.sql.dialects import DIALECTS
from annotator.output import check_writable, whole_file


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--to", required=True, choices=["python", "c", "sql", "latex", "topcat"])
    parser.add_argument("-o", "--output", metavar="FILE", help="write here (default: standard output)")
    options.add_overwrite(parser)
    options.add_formula_options(parser, required=False)
    options.add_new_column_options(parser)
    options.add_where(parser)
    parser.add_argument(
        "--outputs", metavar="COLS", type=options.name_list, help="give only these new columns"
    )
    group = parser.add_argument_group("for one target")
    group.add_argument(
        "--dialect", choices=list(DIALECTS), help="sql: the dialect (default: adql; for Rubin, qserv)"
    )
    group.add_argument(
        "--table", metavar="NAME", help="sql: the table, as in dp1.Object (default: catalogue)"
    )
    group.add_argument("--exact-case", action="store_true", help="sql: quote every name, so that case counts")
    group.add_argument(
        "--limit", metavar="N", type=int, help="sql, topcat: the first N rows only, as a check"
    )
    group.add_argument("--function", metavar="NAME", help="c: the function's name (default: annotate)")
    group.add_argument("--document", action="store_true", help="latex: a whole document")
    group.add_argument("--full", action="store_true", help="latex: the complete account, for an appendix")
    group.add_argument(
        "--plain", action="store_true", help="sql, c: the bare formula, without flags or guards"
    )


def run(arguments: Namespace) -> None:
    from annotator.export.targets import ExportOptions, export_program
    from annotator.export.units import describe_units

    if arguments.output is not None:
        check_writable(arguments.output, overwrite=arguments.overwrite, inputs=arguments.formulas or ())
    settings = ExportOptions(**options.gather(ExportOptions, arguments))
    program, text = export_program(arguments.formulas, arguments.to, settings)
    if arguments.output is None:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
    else:
        with whole_file(arguments.output, overwrite=arguments.overwrite) as temporary:
            temporary.write_bytes(text.encode(errors="surrogateescape"))
    lines = [] if arguments.formulas else [f"Formulas: {', '.join(f.name for f in program.formulas)}"]
    if arguments.to != "latex":
        lines += columns_read(program.columns_read)
        lines += ["Units expected:", *(f"  {line}" for line in describe_units(program)), *program.notes]
    if arguments.to == "sql":
        lines.append(f"The query has {len(text):,} characters.")
        if not arguments.keep:
            lines.append("It gives the new columns alone: add --keep to carry an identifier.")
    if arguments.output:
        lines.append(f"Wrote {arguments.output}")
    say(lines, aside=True)
