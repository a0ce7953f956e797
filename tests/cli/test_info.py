from dataclasses import replace

from support.networks import conv, make_network, pool


def test_info_counts_weights_and_products(cli, tmp_path):
    network = make_network((7, 9, 3), [conv(5, 3, padding=1), pool(2), 2], input_bits=4)
    replace(network, class_names=("[/red]", ":smile:")).save(tmp_path / "net.bnn")
    found = cli("info", tmp_path / "net.bnn", "--json").json
    assert [layer["kind"] for layer in found["layers"]] == ["conv 3x3, padded", "pool 2x2", "dense"]
    assert (found["weights"], found["products"]) == (135 + 120, 135 * 63 + 120)
    shown = cli("info", tmp_path / "net.bnn").stdout
    assert "[/red], :smile:" in shown
    assert "8,625" in shown
