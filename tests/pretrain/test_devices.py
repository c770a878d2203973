import pytest
import torch

from tabular_pretrain.pretrain.layers.devices import resolve_precision


def with_cpu(monkeypatch, **capabilities):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities, raising=False)
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)


@pytest.mark.parametrize("flag", ["avx512_bf16", "amx_bf16"])
def test_native_bfloat16_is_used_unless_declined(monkeypatch, flag):
    with_cpu(monkeypatch, **{flag: True})
    assert resolve_precision("auto", "cpu") == "bfloat16"
    assert resolve_precision("float32", "cpu") == "float32"


def test_bfloat16_is_never_emulated(monkeypatch):
    with_cpu(monkeypatch, avx512_f=True, avx512_bf16=False)
    assert resolve_precision("auto", "cpu") == "float32"
    with pytest.warns(UserWarning, match="emulated"):
        assert resolve_precision("bfloat16", "cpu") == "float32"


@pytest.mark.parametrize(("is_native", "precision"), [(True, "bfloat16"), (False, "float32")])
def test_an_older_torch_is_asked_in_its_own_way(monkeypatch, is_native, precision):
    with_cpu(monkeypatch)
    monkeypatch.delattr(torch.cpu, "get_capabilities")
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: is_native, raising=False)
    assert resolve_precision("auto", "cpu") == precision
