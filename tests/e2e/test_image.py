def test_the_entrypoint_offers_the_controller(image):
    result = image.run(*image.config["Entrypoint"], "run", "--help")
    assert result.returncode == 0, result.stderr
    assert "--leader-elect" in result.stdout


def test_the_user_is_a_number_that_the_kubelet_can_tell_from_root(image):
    assert image.config["User"] == "65532:65532"
    assert image.run("id", "-u").stdout == "65532\n"


def test_the_lab_extra_is_left_out(image):
    names = ["capmox_py", "proxmoxer", "rattler", "trustme", "pytest"]
    script = f"from importlib.util import find_spec; print(*filter(find_spec, {names}))"
    assert image.run("python3", "-c", script).stdout == "capmox_py proxmoxer\n"
