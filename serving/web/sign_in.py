"""With an API key, a program sends it as a header, and a person types it once."""

from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for

from shelfsight.serving.access import COOKIE, NEEDS_KEY, Access

_OPEN = ("static", "health", "sign_in.check_key")
_DAYS = 30


def sign_in_pages(access: Access) -> Blueprint:
    pages = Blueprint("sign_in", __name__)

    @pages.before_app_request
    def admit() -> Any:
        if request.endpoint in _OPEN or access.admits(request.headers):
            return None
        if request.method == "GET" and "text/html" in request.headers.get("Accept", ""):
            return render_template("sign_in.html", may_browse=False), 401
        return {"error": NEEDS_KEY}, 401

    @pages.post("/sign-in")
    def check_key() -> Any:
        if not access.is_key(request.form.get("key", "")):
            return render_template("sign_in.html", may_browse=False, is_wrong=True), 401
        response = redirect(url_for("page"), 303)
        response.set_cookie(
            COOKIE,
            access.ticket,
            max_age=_DAYS * 24 * 3600,
            secure=request.is_secure or request.headers.get("X-Forwarded-Proto") == "https",
            httponly=True,
            samesite="Lax",
        )
        return response

    return pages
