"""SOCKS5 for aiohttp, which by itself knows only HTTP proxies."""

import asyncio
import ssl

import aiohttp
from aiohttp.client_proto import ResponseHandler
from python_socks.async_.asyncio import Proxy


class SocksConnector(aiohttp.BaseConnector):
    """Makes every connection through one ``socks5h://`` proxy."""

    def __init__(self, proxy: str, tls: ssl.SSLContext) -> None:
        super().__init__()
        self._proxy = Proxy.from_url(proxy.replace("socks5h:", "socks5:", 1), rdns=True)
        self._tls = tls

    async def _create_connection(
        self, req: aiohttp.ClientRequest, *args: object, **kwargs: object
    ) -> ResponseHandler:
        loop, host = asyncio.get_running_loop(), req.url.raw_host or ""
        _, protocol = await loop.create_connection(
            lambda: ResponseHandler(loop),
            sock=await self._proxy.connect(host, req.port or 443),
            ssl=self._tls if req.is_ssl() else None,
            server_hostname=host if req.is_ssl() else None,
        )
        return protocol
