"""Reading a million-row, 20-column CSV against a bare pandas.read_csv, and memory against width."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import best_seconds, format_seconds, machine

import pemfc_embedded as pe
from pemfc_embedded.cli.output import print_table
from pemfc_embedded.logs import write_table
from pemfc_embedded.logs.runs import prepare_runs
from pemfc_embedded.simulate.scenarios import simulate

# VmHWM, unlike ru_maxrss, is not inherited from this process.
PEAK_MEMORY = """
import re, sys, pandas, pemfc_embedded as pe
def peak_mb(): return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
read_log, before = pe.read_log, peak_mb()
{call}
print(peak_mb() - before)
"""


def widened(log: pd.DataFrame, rows: int, columns: int) -> pd.DataFrame:
    frame = log.iloc[np.arange(rows) % len(log)].assign(time=np.arange(rows) / 10).reset_index(drop=True)
    spare = np.random.default_rng(0).normal(50, 5, (rows, columns - frame.shape[1])).round(3)
    return frame.join(pd.DataFrame(spare).add_prefix("spare "))


def compare(path: Path, config: dict, **pandas_options: str) -> list[str]:
    seconds = best_seconds(
        {"ours": lambda: pe.read_log(path, config), "pandas": lambda: pd.read_csv(path, **pandas_options)}
    )
    return [*map(format_seconds, seconds.values()), f"{seconds['ours'] / seconds['pandas']:.2f}"]


def peak_mb(call: str) -> float:
    return float(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY.format(call=call)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    simulated = simulate("drive-cycle")
    config, log = simulated.config, simulated.log[list(simulated.config["signals"])]
    few = config | {"signals": {name: config["signals"][name] for name in ("time", "voltage", "current")}}
    print(f"{machine()}, pandas {pd.__version__}\n")
    with tempfile.TemporaryDirectory() as folder:
        path, times = Path(folder) / "log.csv", []
        write_table(widened(log, rows // 10, 20), path)
        times.append([f"{rows // 10:,} rows, 10 columns mapped", *compare(path, config)])
        frame = widened(log, rows, 20)
        write_table(frame, path)
        times.append([f"{rows:,} rows, 10 columns mapped", *compare(path, config)])
        times.append(["the same, 3 mapped", *compare(path, few)])
        table = pe.read_log(path, config)
        prepare_s = best_seconds({"prepare": lambda: prepare_runs(table, config)})["prepare"]
        german = b"Pr\xfcfstand\n" + path.read_bytes().translate(bytes.maketrans(b",.", b";,"))
        path.write_bytes(german.replace(b"\n", b"\r\n"))
        options = {"sep": ";", "decimal": ",", "encoding": "cp1252", "skiprows": 1}
        times.append(["Windows-1252, decimal commas", *compare(path, config, **options)])
        stamps = np.datetime64("2024-03-04") + np.arange(rows) * np.timedelta64(100, "ms")
        write_table(frame.assign(time=stamps.astype(str)), path)
        times.append(["date-time text", *compare(path, config)])
        print_table("A CSV of 20 columns", ["", "read_log", "pandas.read_csv", "ratio"], times)
        print(f"Resampling {rows:,} rows and finding their faults takes {format_seconds(prepare_s)} more.\n")

        memory = []
        for columns in (20, 200) if sys.platform == "linux" else ():
            write_table(widened(log, rows // 5, columns), path)
            calls = (f"read_log({str(path)!r}, {config})", f"pandas.read_csv({str(path)!r})")
            memory.append([columns, *(f"{peak_mb(call):.0f}" for call in calls)])
        title = f"Peak memory in MB, {rows // 5:,} rows, 10 columns mapped"
        print_table(title, ["columns", "read_log", "pandas.read_csv"], memory)


if __name__ == "__main__":
    main()
