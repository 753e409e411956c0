import aiohttp
import pytest

from tests.support.bus import Receiver, Server


@pytest.fixture
def serve(home):
    started = []

    def start(*options, **popen):
        started.append(Server(*options, **popen))
        return started[-1]

    yield start
    for server in started:
        if server.process.returncode is None:
            said = server.stop()
            assert "Traceback" not in said and "starts again" not in said, said


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def receiver():
    yield (one := Receiver())
    one.close()


@pytest.fixture
async def session():
    async with aiohttp.ClientSession() as one:
        yield one
