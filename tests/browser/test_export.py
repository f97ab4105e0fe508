import csv
import io

import xarray as xr
from playwright.sync_api import expect

import sgdatlas as sa


def test_from_a_slider_to_files_and_back(visit, tmp_path):
    tab = visit("d=100&samples_per_dim=200&gamma=3&pin1=gamma%3D1")
    shown = tab.column("risk_ode", "risk")
    dialog = tab.open_export("Excess risk")
    names = {}
    exec(dialog.get_by_label("Python script").input_value(), names)
    assert names["ode"].excess_risk.values[1:].tolist() == shown
    assert names["pin_1"].gamma == 1
    dialog.get_by_role("button", name="Copy as Python").click()
    expect(dialog.get_by_role("status")).to_contain_text("op")

    rows = csv.DictReader(io.StringIO(tab.download("ODE", "CSV", tmp_path).read_text()))
    assert [float(row["excess_risk"]) for row in rows][1:] == shown
    runs = tab.download("SGD", "NetCDF", tmp_path)
    xr.testing.assert_equal(sa.load(runs), names["sgd"])
    xr.testing.assert_equal(sa.sweep(tab.download("SGD", "Study file", tmp_path)), names["sgd"])
    assert tab.download("Figure", "PDF", tmp_path).read_bytes().startswith(b"%PDF")
    dialog.get_by_role("button", name="Close").click()
    tab.export_every_figure(tmp_path)

    title = "<img src=x onerror=alert(1)> $$x$$"
    sa.save(sa.load(runs).assign_attrs(title=title), runs)
    tab.press("Results")
    tab.page.get_by_label("Open a result").set_input_files(runs)
    expect(tab.page.get_by_role("heading", name=title)).to_be_visible()
    medians = names["sgd"].excess_risk.median("run").values[1:].tolist()
    tab.until(lambda: tab.column("result_points", "y") == medians)
    (tmp_path / "cut.nc").write_bytes(runs.read_bytes()[:3000])
    tab.page.get_by_label("Open a result").set_input_files(tmp_path / "cut.nc")
    expect(tab.page.locator(".fault:visible")).to_contain_text("cut.nc is damaged")
    expect(tab.page.get_by_role("heading", name=title)).to_be_visible()
