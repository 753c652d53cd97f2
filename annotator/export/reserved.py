"""Words that cannot be used as plain names."""

from annotator.errors import InputError
from annotator.link.program import Program


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


#: Reserved in ADQL (which takes SQL-92's words), PostgreSQL or Oracle, and the other dialects' words that
#: hold an underscore. `dec` is left out: every astronomical service takes it as a name.
SQL = _words("""
    abs absolute access acos action add all allocate alter analyse analyze and any are area array as asc asin
    assertion asymmetric at atan atan2 audit authorization avg begin between bigint binary bit bit_and
    bit_length bit_not bit_or bit_xor both box by cascade cascaded case cast catalog ceiling centroid char
    char_length character character_length check circle close cluster coalesce collate collation column
    comment commit compress concurrently connect connection constraint constraints contains continue convert
    coord1 coord2 coordsys corresponding cos cot count create cross current current_catalog current_date
    current_role current_schema current_time current_timestamp current_user cursor date day deallocate decimal
    declare default deferrable deferred degrees delete desc describe descriptor diagnostics disconnect
    distance distinct do domain double drop e else end escape except exception exclusive exec execute exists
    exp external extract false fetch file first float floor for foreign found freeze from full get global go
    goto grant group having hour identified identity ilike immediate in in_unit increment index indicator
    initial initially inner input insensitive insert int integer intersect intersects interval into is isnull
    isolation join key language last lateral leading left level like limit local localtime localtimestamp lock
    log log10 long lower match max maxextents min minus minute mlslabel mod mode modify module month names
    national natural nchar next no noaudit nocompress not notnull nowait null nullif number numeric
    octet_length of offline offset on online only open option or order outer output overlaps pad partial
    pctfree pi placing point polygon position power precision prepare preserve primary prior privileges
    procedure public radians rand raw read real references region relative rename resource restrict returning
    revoke right rollback round row rowid rownum rows schema scroll second section select session session_user
    set share similar sin size smallint some space sql sqlcode sqlerror sqlstate sqrt start substring
    successful sum symmetric synonym sysdate system_user table tablesample tan temporary then time timestamp
    timezone_hour timezone_minute to top trailing transaction translate translation trigger trim true truncate
    uid union unique unknown update upper usage user using validate value values varchar varchar2 variadic
    varying verbose view when whenever where window with work write year zone assert_rows_modified cume_dist
    day_hour day_microsecond day_minute day_second dense_rank first_value graph_table high_priority
    hour_microsecond hour_minute hour_second identity_insert json_table last_value low_priority
    minute_microsecond minute_second nth_value page_checksum percent_rank pivot_longer pivot_wider read_write
    row_number second_microsecond sql_big_result sql_calc_found_rows sql_small_result straight_join try_cast
    try_convert utc_date utc_time utc_timestamp year_month
""")

#: Keywords of C and C++, and lower-case macros of their compilers and headers.
C = _words("""
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t
    class co_await co_return co_yield compl complex concept const const_cast consteval constexpr constinit
    continue decltype default delete do double dynamic_cast else enum errno explicit export extern false float
    for friend goto i386 if inline int linux long math_errhandling mutable namespace new noexcept not not_eq
    nullptr operator or or_eq private protected public register reinterpret_cast requires restrict return
    short signed size_t sizeof static static_assert static_cast int32_t uint64_t stderr stdin stdout struct
    switch template this thread_local throw true try typedef typeid typename typeof typeof_unqual union unix
    unsigned using virtual void volatile wchar_t while xor xor_eq
""")


def check_outputs(program: Program, words: frozenset[str]) -> None:
    if taken := [output.name for output in program.outputs if output.name.lower() in words]:
        raise InputError(f"{taken[0]} is a reserved word of this language: give the new columns a --prefix.")
