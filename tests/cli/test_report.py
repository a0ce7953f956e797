import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from support.networks import make_network, random_samples
from xnorforge.hdl import Design, generate
from xnorforge.model import golden
from xnorforge.sim import verify

HOSTILE = "<img src=x onerror=\"document.title='run'\">"


def verified(folder, classes, **fields):
    network = replace(make_network(12, [6, classes], seed=1), **fields)
    raw = random_samples(network, 12)
    labels = golden.run(network, raw).classes
    labels[:3] = (labels[:3] + 1) % classes
    design = generate(network, folder, clocks=classes * 2)
    verify(design, (raw, labels), sim="icarus", directed=2).require_pass()
    return design


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    history = [{"epoch": n, "loss": 1 / n, "train_accuracy": 1 - 1 / n} for n in range(1, 4)]
    notes = {"training": {"history": [*history, {"epoch": HOSTILE, "loss": None}, 7]}}
    folder = tmp_path_factory.mktemp("report") / "design"
    return verified(folder, 3, class_names=(HOSTILE, "größe", "{{ 1 }}"), notes=notes).folder


@pytest.fixture
def folder(shared, tmp_path):
    return shutil.copytree(shared, tmp_path / "a <b> design")


def test_the_page_holds_the_results_and_nothing_from_outside(cli, folder):
    found = cli("report", folder, "--json").json
    assert (found["verdict"], found["built"]) == ("passed", False)
    page = (folder / "report.html").read_text("utf-8")
    assert "75.00%" in page
    assert page.count("<svg") == 2
    assert not re.search(r"<(img|script|link|b> design)|href=\"[^#]|url\([^#]", page)


def test_results_for_other_verilog_are_left_out(cli, folder):
    with next(folder.glob("rtl/*.v")).open("a") as verilog:
        verilog.write("// changed\n")
    assert cli("report", folder, "--json").json["verdict"] == "not verified"
    assert "75.00%" not in (folder / "report.html").read_text("utf-8")


def test_a_new_design_takes_the_earlier_ones_report_away(cli, folder):
    cli("report", folder)
    cli("report", folder, "-o", folder / "kept.html")
    generate(make_network(5, [2]), folder)
    assert [path.name for path in folder.glob("*.html*")] == ["kept.html"]


def test_a_failed_check_is_shown(cli, folder):
    manifest = folder / "manifest.json"
    manifest.write_text(re.sub(r'("latency_clocks": )', r"\g<1>1", manifest.read_text()))
    failure = verify(folder, sim="icarus", limit=2, waveform=False).failures[0]
    assert cli("report", folder, "--json").json["verdict"] == "failed"
    assert failure.split("'")[0] in (folder / "report.html").read_text("utf-8")


def test_many_classes_get_a_list_of_mistakes(cli, tmp_path):
    verified(tmp_path, 40)
    assert cli("report", tmp_path).status == 0
    listed = (tmp_path / "report.html").read_text("utf-8").partition("commonest mistakes")[2]
    assert sum(int(n) for n in re.findall(r'<td class="n">(\d+)', listed)) == 3


def test_only_an_earlier_report_is_replaced(cli, folder):
    assert [cli("report", folder).status for _ in range(2)] == [0, 0]
    (folder / "mine.html").write_text("mine")
    assert cli("report", folder, "-o", folder / "mine.html").status == 2
    assert (folder / "mine.html").read_text() == "mine"


# The page is framed so that a script, which the page itself forbids, can measure its layout.
VIEWER = """<iframe src="report.html" style="width: {width}px; height: 900px"></iframe>
<script>onload = () => {{
  const page = frames[0].document, root = page.documentElement;
  const drawn = selector => [...page.querySelectorAll(selector)]
    .filter(element => element.getBoundingClientRect().height > 5).length;
  document.body.textContent = JSON.stringify({{
    title: page.title, verdict: page.getElementById("verdict").innerText,
    overflows: root.scrollWidth > root.clientWidth, images: page.images.length,
    stages: drawn(".stage"), charts: drawn("svg"), cells: drawn(".matrix td"),
    names: [...page.querySelectorAll(".matrix tbody th")].map(cell => cell.textContent),
  }});
}}</script>"""


@pytest.mark.parametrize("width", [400, 1200])
def test_the_page_in_a_browser(cli, folder, tmp_path, width):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if browser is None:
        pytest.skip("no chromium on PATH")
    cli("report", folder)
    (folder / "viewer.html").write_text(VIEWER.format(width=width))
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync allow-file-access-from-files dump-dom"
    flags += " no-sandbox" * (os.geteuid() == 0)
    command = [browser, *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}", (folder / "viewer.html").as_uri()]
    dump = subprocess.run(command, capture_output=True, check=True, timeout=300).stdout.decode()
    assert json.loads(html.unescape(re.search("<body>(.*)</body>", dump, re.S)[1])) == {
        "title": "a <b> design: xnorforge report",
        "verdict": "Hardware equals software",
        "overflows": False,
        "images": 0,
        "stages": 2 + len(Design.open(folder).manifest.stages),
        "charts": 2,
        "cells": 9,
        "names": [HOSTILE, "größe", "{{ 1 }}"],
    }
