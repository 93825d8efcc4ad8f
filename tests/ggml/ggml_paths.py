from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PEERS = ROOT / "build-peers/llama"
PLUGIN = ROOT / "build/lib/libggml-innertile.so"
MOCK_BUFFER_TYPE = ROOT / "build/tests/libggml_mock_buffer_type.so"
