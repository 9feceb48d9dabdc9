"""The doors of a cluster: HTTP servers in front, and TLS towards Temporal."""

import asyncio
import contextlib
import shutil
import ssl
import subprocess
from dataclasses import replace

import pytest

from sgr_core import Runtime
from sgr_core.errors import SgrError
from sgr_core.testing import say
from tests.cluster.rig import bounded
from tests.cluster.services import free_port
from tests.support import eventually


@contextlib.asynccontextmanager
async def serving(rig):
    import uvicorn

    from sgr_core.server import create_app

    async with Runtime(rig.config()) as runtime:
        server = uvicorn.Server(
            uvicorn.Config(create_app(runtime), port=(port := free_port()), log_config=None)
        )
        task = asyncio.create_task(server.serve())
        await eventually(lambda: server.started)
        yield f"http://127.0.0.1:{port}"
        server.should_exit = True
        await task


@bounded
async def test_one_server_streams_tokens_and_another_approves(rig, worker):
    import httpx2
    import openai

    async with serving(rig) as one, serving(rig) as other, httpx2.AsyncClient(timeout=None) as http:
        waiting = (await http.post(f"{one}/agents/careful/run", json={"prompt": "r 1 0.0"})).json()
        decision = {"approvals": {waiting["pending"][0]["id"]: True}}
        done = (await http.post(f"{other}/runs/{waiting['run_id']}/resume", json=decision)).json()
        assert (done["answer"], rig.effects()) == ("r is done", ["r.0"])

        rig.model.script[:] = [replace(say(answer := "word " * 60), delay=0.5, pace=0.02)]
        async with openai.AsyncOpenAI(base_url=f"{other}/v1", api_key="none") as client:
            messages = [{"role": "user", "content": "hi"}]
            stream = await client.chat.completions.create(model="payer", messages=messages, stream=True)
            pieces = [
                chunk.choices[0].delta.content async for chunk in stream if chunk.choices[0].delta.content
            ]
        assert "".join(pieces).strip() == answer.strip() and len(pieces) > 2


def certify(name, *options):
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
    command = ["openssl", "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.pem", *options]
    subprocess.run(command, check=True, capture_output=True)


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
@bounded
async def test_temporal_is_reached_over_mutual_tls(rig, temporal):
    from sgr_core.cluster.temporal import connect

    certify("ca")
    for name in ("temporal.test", "client"):
        extensions = ["-addext", f"subjectAltName=DNS:{name}", "-addext", "basicConstraints=CA:FALSE"]
        certify(name, "-CA", "ca.pem", "-CAkey", "ca.key", *extensions)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile="ca.pem")
    context.load_cert_chain("temporal.test.pem", "temporal.test.key")
    context.set_alpn_protocols(["h2"])
    context.verify_mode = ssl.CERT_REQUIRED

    async def pipe(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)

    async def pass_on(reader, writer):
        answers, requests = await asyncio.open_connection("127.0.0.1", temporal.port)
        await asyncio.gather(pipe(reader, requests), pipe(answers, writer))

    with contextlib.closing(await asyncio.start_server(pass_on, "127.0.0.1", 0, ssl=context)) as gate:
        address = f"127.0.0.1:{gate.sockets[0].getsockname()[1]}"
        rig.settings["cluster"] |= {
            "temporal": address,
            "tls_server_name": "temporal.test",
            "api_key": "a-key",
        }
        rig.settings["cluster"] |= {"tls_cert_file": "client.pem", "tls_key_file": "client.key"}
        rig.save()
        with pytest.raises(SgrError, match="cannot use Temporal"):  # its authority is not trusted
            await connect(rig.config())
        rig.settings["cluster"]["tls_ca_file"] = "ca.pem"
        rig.save()
        client = await connect(rig.config())
        assert (await client.count_workflows("WorkflowId = 'none'")).count == 0
        assert (client.namespace, client.api_key) == ("agents", "a-key")
