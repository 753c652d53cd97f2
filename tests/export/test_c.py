"""The exported C header, compiled and called."""

import ctypes
import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from export_cases import CASES, HOSTILE, Case, built_in, spoiled
from planted import MASS, REDSHIFT, galaxies

from annotator import Photometry
from annotator.export.targets import ExportOptions, export_program
from annotator.tables.columns import Schema
from annotator.tables.memory import MemoryTable

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Wshadow", "-Wconversion", "-Werror"]
LIBRARY = '#include "formula.h"\nvoid (*entry)(void) = (void (*)(void))annotate_array;\n'


@pytest.fixture
def build(program, tmp_path):
    """Compile a source that includes the header. Gives the result's path and the compiler's remarks."""

    def compile_(header, source, *flags, compiler="gcc"):
        (tmp_path / "formula.h").write_text(header)
        (tmp_path / "main.c").write_text(source)
        language = ["-std=c99"] if compiler == "gcc" else ["-x", "c++", "-std=c++11"]
        command = [program(compiler), *language, *STRICT, *flags, "main.c", "-o", "built", "-lm"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return tmp_path / "built", done.stderr

    return compile_


def call_array_loop(library, case):
    table = MemoryTable(case.table)
    program = export_program(case.formulas, "c", ExportOptions(**case.options))[0]
    given = zip(
        program.inputs, next(table.blocks([*map(Schema(table).resolve, program.inputs)])), strict=True
    )
    inputs = [np.ascontiguousarray(values, np.intc if item.test else float) for item, values in given]
    outputs = {o.name: np.empty(len(inputs[0]), np.intc if o.is_integer else float) for o in program.outputs}
    address = ctypes.c_void_p.in_dll(ctypes.CDLL(library), "entry").value
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in (*inputs, *outputs.values())]
    ctypes.CFUNCTYPE(None)(address)(ctypes.c_size_t(len(inputs[0])), *pointers)
    return outputs


@pytest.mark.parametrize(
    ("name", "flags"), [*((name, []) for name in CASES), ("legacy", ["-march=native", "-ffast-math"])]
)
def test_the_array_loop_is_vectorised_and_agrees_with_annotate(build, name, flags):
    case = CASES[name]()
    options = ["-O3", *flags, "-fopt-info-vec-optimized", "-shared", "-fPIC"]
    # Linked with -ffast-math, a library would change this whole process's handling of tiny numbers.
    library, remarks = build(case.export("c"), LIBRARY, *options, "-nostartfiles")
    assert "loop vectorized" in remarks
    case.check(call_array_loop(library, case))


@pytest.mark.parametrize("name", ["sdss-main-z", "legacy-bgs-mass", "paus-mass"])
def test_built_ins_are_vectorised_and_agree_with_annotate(build, name):
    case = built_in(name)
    flags = ["-O1", "-ftree-vectorize", "-fopt-info-vec-optimized", "-shared", "-fPIC"]
    library, remarks = build(case.export("c"), LIBRARY, *flags)
    assert "loop vectorized" in remarks
    case.check(call_array_loop(library, case))


@pytest.mark.parametrize("name", ["planted", "legacy", "polynomial", "mixture"])
def test_the_plain_function_agrees_with_annotate_where_flags_are_0(build, name):
    case = CASES[name]()
    outputs = [name for name in case.expected if not name.endswith("flag")]
    program, header = export_program(
        case.formulas, "c", ExportOptions(plain=True, outputs=outputs, **case.options)
    )
    assert "ga_select" not in header and header.count("#include") == 1
    arguments = re.findall(r"^    double \w+,?  // (\w+):", header, re.M)
    rows = np.flatnonzero(case.unflagged)[::10]
    calls = [", ".join(repr(float(case.table[column][row])) for column in arguments) for row in rows]
    source = "".join(f"show(annotate({call}));\n" for call in calls)
    shown = "".join(f'printf("%.12g ", x.{output.name});' for output in program.outputs)
    source = f"""#include <stdio.h>
        #include "formula.h"
        static void show(annotate_result x) {{ {shown} }}
        int main(void) {{ {source} }}
    """
    printed = subprocess.run([build(header, source)[0]], capture_output=True, text=True).stdout
    case.check(
        dict(zip(outputs, np.array(printed.split(), float).reshape(len(rows), -1).T, strict=True)), rows
    )


def test_a_plain_redshift_is_a_function_of_the_magnitudes_with_its_range_in_a_comment(build):
    header = REDSHIFT.export("c", plain=True, function="z_phot")
    assert "//   -0.5 <= c_r_i <= 0.5\n" in header and "fmin" not in header
    source = '#include "formula.h"\nint main(void) { return (int)(100.5 * z_phot(21, 20, 19.5)); }\n'
    assert subprocess.run([build(header, source)[0]]).returncode == 40


@pytest.mark.parametrize("plain", [False, True])
def test_cppcheck_finds_nothing(program, tmp_path, plain):
    (tmp_path / "formula.c").write_text(CASES["legacy"]().export("c", plain=plain))
    checks = ["--enable=warning,style,performance,portability", "--error-exitcode=1", "--quiet"]
    done = subprocess.run([program("cppcheck"), *checks, "formula.c"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr


def test_two_headers_serve_one_cpp_program(build):
    header = REDSHIFT.export("c") + MASS.export("c", function="mass")
    source = """#include <stdio.h>
        #include "formula.h"
        #include "formula.h"
        int main() {
            printf("%.12f %.12f %d", annotate(21, 20, 19.5, 0.1, 0.1, 0.1).z_phot,
                   mass(20, 19.5, 0.1).log_mstar, annotate(21, NAN, 19.5, 0.1, 0.1, 0.1).z_phot_flag);
        }
    """
    output = subprocess.run([build(header, source, compiler="g++")[0]], capture_output=True, text=True).stdout
    assert [*map(float, output.split())] == pytest.approx(
        [0.4, 10.3 - 0.4 * (19.5 - 38.2 + 21) + 0.2, 1], abs=1e-11
    )


def test_its_own_functions_match_libm(build):
    source = """#include <stdio.h>
        #include "formula.h"
        int main(void) {
            double worst = ga_sqrt(0);
            for (double power = -700; power < 700; power += 0.0137) {
                const double x = exp(power), near_one = 1 + power / 1000;
                worst = fmax(worst, fabs(ga_exp(power) / x - 1));
                worst = fmax(worst, fabs(ga_sqrt(x) / sqrt(x) - 1));
                worst = fmax(worst, fabs(ga_log10(x) / log10(x) - 1));
                worst = fmax(worst, fabs(ga_log10(near_one) - log10(near_one)));
            }
            printf("%g", worst);
        }
    """
    assert float(subprocess.run([build(REDSHIFT.export("c"), source)[0]], capture_output=True).stdout) < 1e-13


def test_names_and_text_stay_out_of_the_code(build):
    names = {"g": HOSTILE.replace(",", ""), "r": "double", "i": "NAN", "z_spec": "n", "g_err": "z_phot_"}
    table = {names.get(name, name): values for name, values in spoiled(galaxies(20)).items()}
    table["annotate"] = table["ga_exp"] = table["id"] % 2
    photometry = Photometry(bands="g,r,i", mag=[names[band] for band in "gri"])
    formulas = [replace(REDSHIFT, name=HOSTILE, about={"caution": HOSTILE}), MASS]
    case = Case(
        formulas, table, {"photometry": photometry, "redshift": "n", "where": "annotate + ga_exp > 1"}
    )
    case.check(call_array_loop(build(case.export("c"), LIBRARY, "-shared", "-fPIC")[0], case))
