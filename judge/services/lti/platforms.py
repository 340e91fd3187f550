"""Register platforms, connect their courses, and manage the site's keys."""

import hashlib
import secrets
import time
from functools import cached_property

from msgspec.structs import replace

from judge.lms.lti import keys, registration
from judge.lms.lti.client import PlatformClient
from judge.lms.lti.model import LtiError, Platform, collect_origins, find_origin, require_origin
from judge.services.site_services import SiteCourse, SiteServices
from judge.storage.lti_members import MemberStore
from judge.storage.lti_registrations import Context, Registration, RegistrationStore

INVITATION_DAYS = 7
REQUEST_SECONDS = 3600  # the lifetime of Moodle's and Canvas's registration tokens
MAX_TOKEN_LENGTH = 8000


class PlatformSnapshot:
    """The platforms at one revision of the course."""

    def __init__(self, course: SiteCourse, platforms: dict[int, Platform]) -> None:
        self.course = course
        self.platforms = platforms

    @cached_property
    def frame_origins(self) -> tuple[str, ...]:
        return collect_origins(
            url
            for platform in self.platforms.values()
            for url in (platform.issuer, platform.authorization_url, *platform.frame_origins)
        )


class PlatformService:
    def __init__(self, site: SiteServices) -> None:
        self.site = site
        self.store = RegistrationStore(site.database)
        self._snapshot: PlatformSnapshot | None = None
        self._clients: dict[int, PlatformClient] = {}

    @property
    def tool(self) -> registration.Tool:
        return registration.Tool(self.site.origin, f"judge: {self.site.get_course().title}")

    def get_snapshot(self, course: SiteCourse | None = None) -> PlatformSnapshot:
        """Given a request's `course`, this needs no query unless something has changed."""
        course, snapshot = course or self.site.get_course(), self._snapshot
        if snapshot is None or snapshot.course is not course:
            snapshot = self._snapshot = PlatformSnapshot(course, self.store.get_platforms())
        return snapshot

    def get_client(self, platform_id: int) -> PlatformClient:
        platform = self.get_snapshot().platforms.get(platform_id)
        if platform is None:
            raise LtiError("This LMS is not registered with the site.")
        client = self._clients.get(platform_id)
        if client is None or client.platform != platform:
            client = self._clients[platform_id] = PlatformClient(platform, self.get_signing_key)
        return client

    def get_private_keys(self) -> list[str]:
        """Return the previous key if there is one, the current key and the next key."""
        if not (private_keys := self.store.get_private_keys()):
            new_keys = [keys.generate_private_key(), keys.generate_private_key()]
            with self.site.database.transaction():
                private_keys = self.store.get_private_keys() or new_keys
                self.store.set_private_keys(private_keys)
        return private_keys

    def get_signing_key(self) -> str:
        return self.get_private_keys()[-2]

    def rotate_keys(self, author: str) -> None:
        """The next key is already published, so a platform's cached key set stays valid."""
        new_key = keys.generate_private_key()
        with self.site.database.transaction():
            self.store.set_private_keys([*self.get_private_keys()[-2:], new_key])
            self._add_audit_entry(author, "rotated the signing key")

    def create_invitation(self, author: str) -> str:
        """Return a URL that registers one platform without a further approval."""
        secret, expires = secrets.token_hex(24), time.time() + INVITATION_DAYS * 24 * 3600
        with self.site.database.transaction():
            self.store.save_registration(Registration(_hash_secret(secret), "invited", expires))
            self._add_audit_entry(author, "created a registration link")
        return f"{self.tool.build_url('register')}?invitation={secret}"

    def request_registration(
        self, configuration_url: str, token: str, parent_url: str, invitation: str
    ) -> str:
        """Return the secret that identifies the request. Only an invitation causes any request."""
        require_origin(configuration_url, "`openid_configuration`")
        if len(token) > MAX_TOKEN_LENGTH or not (token.isascii() and token.isprintable()):
            raise LtiError(f"`registration_token` must be at most {MAX_TOKEN_LENGTH} ASCII bytes.")
        secret = invitation or secrets.token_hex(24)
        request = Registration(
            _hash_secret(secret),
            "pending",
            time.time() + REQUEST_SECONDS,
            configuration_url,
            token,
            find_origin(parent_url) or "",
        )
        if invitation:
            self._register(request, "invited", "registration link")
        else:
            self.store.save_registration(request)
        return secret

    def find_registration(self, secret: str) -> Registration | None:
        return self.store.get_registrations().get(_hash_secret(secret))

    def approve_registration(self, digest: str, author: str) -> Platform:
        request = self.store.get_registrations().get(digest)
        if request is None:
            raise LtiError("The request has expired. Start the registration in the LMS again.")
        return self._register(request, "pending", author)

    def add_platform(self, platform: Platform, author: str) -> None:
        if not (platform.issuer and platform.client_id):
            raise LtiError("The issuer and the client ID are required.")
        registration.check_endpoints(platform)
        with self.site.database.transaction():
            self.store.save_platform(platform)
            self._add_audit_entry(author, f"registered {platform.issuer} ({platform.client_id})")

    def remove_platform(self, platform: Platform, author: str) -> None:
        with self.site.database.transaction():
            for context in self.store.get_contexts().values():
                if context.platform_id == platform.id:
                    self.disconnect_context(context, author)
            self.store.delete_platform(platform.id)
            self._add_audit_entry(author, f"removed {platform.issuer} ({platform.client_id})")

    def approve_context(self, context: Context, author: str) -> None:
        with self.site.database.transaction():
            self.store.update_context(context.id, is_approved=True, next_sync=0)
            self._add_audit_entry(author, f"connected {context.title} ({context.external_id})")

    def disconnect_context(self, context: Context, author: str) -> None:
        """Sign its members out. They stay on the roster, with their work."""
        members = MemberStore(self.site.database)
        with self.site.database.transaction():
            issuer = self.store.get_platforms()[context.platform_id].issuer
            subjects = {entry.subject for entry in members.get_memberships([context.id])}
            identities = members.get_identities(issuer).values()
            members.end_sessions(entry.account for entry in identities if entry.subject in subjects)
            self.store.delete_context(context.id)
            self._add_audit_entry(author, f"disconnected {context.title} ({context.external_id})")

    def _register(self, request: Registration, expected_status: str, author: str) -> Platform:
        with self.site.database.transaction():
            previous = self.store.get_registrations().get(request.digest)
            if previous is None or previous.status != expected_status:
                raise LtiError("This registration link or request has expired or was used.")
            self.store.save_registration(replace(request, status="approved", token=""))
        try:
            platform = registration.register_tool(
                self.tool, request.configuration_url, request.token
            )
            platform = replace(platform, frame_origins=collect_origins([request.parent_origin]))
            self.add_platform(platform, author)
        except LtiError:
            self.store.save_registration(previous)  # so that it can be retried
            raise
        location = request.configuration_url.partition("?")[0]  # Canvas's query has the token
        self.store.save_registration(
            replace(request, status="registered", token="", configuration_url=location)
        )
        return platform

    def _add_audit_entry(self, author: str, detail: str) -> None:
        self.site.audit_log.add_entry("lms", author, detail=detail)


def _hash_secret(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
