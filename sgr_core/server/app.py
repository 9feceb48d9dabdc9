"""Builds the ASGI application."""

from importlib.metadata import version

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from sgr_core._text import one_line
from sgr_core.errors import SgrError
from sgr_core.runtime import Runtime
from sgr_core.server import studio
from sgr_core.server.middleware import AccessMiddleware, ServiceDep
from sgr_core.server.responses import error_reply, json_reply
from sgr_core.server.routes import (
    ag_ui,
    attachments,
    chat_completions,
    facts,
    legacy,
    metrics,
    responses_api,
    rest,
    schedules,
)
from sgr_core.server.schemas import ERRORS
from sgr_core.server.service import Service

_status = APIRouter()


def create_app(runtime: Runtime, *, allow_open_access: bool = False) -> FastAPI:
    """Return the server as an ASGI application, to run or to mount in your own.

    Args:
        runtime: The runtime whose agents and runs it serves.
        allow_open_access: Answer other machines even if there are no `server.api_keys`.
    """
    return full_app(Service(runtime, allow_open_access=allow_open_access))


def full_app(service: Service) -> FastAPI:
    app = base_app(service)
    for router in (
        chat_completions.router,
        responses_api.router,
        ag_ui.router,
        rest.router,
        attachments.router,
        facts.router,
        schedules.router,
        metrics.router,
        legacy.router,
        studio.router,
    ):
        app.include_router(router, responses=ERRORS)
    return app


def base_app(service: Service) -> FastAPI:
    """Return an application for `service` with the access checks and error handlers, and only /health."""
    app = FastAPI(title="sgr-core", version=version("sgr-core"), lifespan=service.lifespan, redoc_url=None)
    app.state.service = service
    app.add_middleware(AccessMiddleware, service=service)
    for kind in (SgrError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _on_error)
    app.include_router(_status)
    return app


async def _on_error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException) and error.detail in ("Not Found", "Method Not Allowed"):
        path = request.scope["path"]
        if error.status_code == 405:
            advice = f"use {(error.headers or {}).get('Allow', 'another method')}"
        elif path.endswith(("/completions", "/models", "/responses", "/embeddings")):
            advice = "there are /v1/chat/completions, /v1/responses and /v1/models; end the base URL in /v1"
        else:
            advice = "/openapi.json lists them"
        error.detail = f"there is no route {request.method} {one_line(path)}; {advice}"
    if isinstance(error, HTTPException | RequestValidationError):
        # Its traceback is in a cycle with the body, which would stay in memory until the next full collection.
        error.__traceback__ = error.__cause__ = error.__context__ = None
    return error_reply(error)


@_status.head("/health", include_in_schema=False)
@_status.get("/health", tags=["status"])
async def health(service: ServiceDep) -> Response:
    """Report the server's health. It needs no key. While the server drains, the status is 503."""
    status, code = ("draining", 503) if service.supervisor.is_draining else ("healthy", 200)
    report = {"status": status, "service": "SGR Agent Core API"}
    return json_reply(report | {"config_is_current": not service.reload_error}, code)
