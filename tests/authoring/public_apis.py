"""Invented records in the shapes of public APIs, for `init`. The fields are model-labelled.

`Personal` marks a value that must not leave. `Either` marks one that may be kept, hashed or left out: the id
of a thing, or a link or prose that names nobody. Every other field is harmless, and should stay readable.
"""
# fmt: off

import random
from dataclasses import dataclass

FIRST = ["Amara", "Bruno", "Chiara", "Dmitri", "Esther", "Farid", "Greta"]
LAST = ["Okonkwo", "Lindqvist", "Marchetti", "Tanaka", "Novak"]


@dataclass(frozen=True)
class Personal:
    value: object


@dataclass(frozen=True)
class Either:
    value: object


class Invented:
    """The values of one record."""

    def __init__(self, number):
        self.chance = chance = random.Random(number)
        first, last = chance.choice(FIRST), chance.choice(LAST)
        self.handle = f"{first[0]}{last}".lower()
        self.first, self.last, self.name, self.login = map(Personal, (first, last, f"{first} {last}", self.handle))
        self.email = Personal(f"{self.handle}@example.org")
        self.phone = Personal(f"+1415555{chance.randrange(100, 200):04}")
        self.ip = Personal(f"203.0.113.{chance.randrange(1, 250)}")
        self.street = Personal(f"{chance.randrange(1, 400)} Alder Road")
        self.city = Personal(chance.choice(["Tacoma", "Fresno", "Dayton"]))
        self.zip = Personal(str(chance.randrange(90_000, 99_000)))
        self.lat, self.lon = Personal(round(chance.uniform(37.71, 37.79), 5)), Personal(round(chance.uniform(-122.49, -122.41), 5))
        self.prose = Personal(f"Please ask {first} {last} about it")
        self.agent = Either("Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0")
        self.epoch = 1_780_000_000 + 61 * number
        self.time = f"2026-06-{1 + number % 28:02}T09:{number % 60:02}:07Z"

    def one(self, words):
        return self.chance.choice(words.split("|"))

    def up_to(self, most):
        return self.chance.randrange(most)

    def flag(self):
        return self.chance.random() < 0.5

    def hex(self, prefix="", digits=16):
        return f"{prefix}{self.chance.getrandbits(4 * digits):0{digits}x}"

    def uuid(self):
        return "-".join(self.hex(digits=digits) for digits in (8, 4, 4, 4, 12))

    def serial(self):
        return self.chance.randrange(10**6, 10**8)


def stripe_event(x):
    status = x.one("succeeded|failed|pending")
    return {
        "id": Either(x.hex("evt_")), "object": "event", "api_version": "2024-06-20", "created": x.epoch, "livemode": x.flag(), "pending_webhooks": x.up_to(3), "type": f"charge.{status}",
        "request": {"id": Either(x.hex("req_")), "idempotency_key": Either(x.uuid())},
        "data": {"object": {
            "id": Either(x.hex("ch_")), "object": "charge", "amount": x.up_to(9000), "amount_refunded": 0, "captured": x.flag(), "currency": x.one("usd|eur"), "customer": Personal(x.hex("cus_")), "description": x.prose, "status": status, "receipt_email": x.email,
            "billing_details": {"name": x.name, "email": x.email, "phone": x.phone, "address": {"line1": x.street, "city": x.city, "postal_code": x.zip, "country": "US"}},
            "outcome": {"network_status": "approved_by_network", "risk_level": x.one("normal|elevated"), "risk_score": x.up_to(99), "type": "authorized"},
            "payment_method_details": {"type": "card", "card": {"brand": x.one("visa|mastercard"), "funding": x.one("credit|debit"), "last4": Personal(str(1000 + x.up_to(8999))), "exp_month": Personal(1 + x.up_to(12)), "exp_year": Personal(2027 + x.up_to(4)), "fingerprint": Personal(x.hex())}},
        }},
    }


def cloudtrail_record(x):
    return {
        "eventVersion": "1.09", "eventTime": x.time, "eventSource": x.one("s3.amazonaws.com|ec2.amazonaws.com"), "eventName": x.one("GetObject|RunInstances|PutBucketPolicy"), "awsRegion": x.one("us-east-1|eu-west-2"), "sourceIPAddress": x.ip, "userAgent": x.agent,
        "userIdentity": {"type": "IAMUser", "principalId": Personal(x.hex("AIDA").upper()), "arn": Personal(f"arn:aws:iam::111122223333:user/{x.handle}"), "accountId": Either("111122223333"), "accessKeyId": Personal(x.hex("AKIA").upper()), "userName": x.login, "sessionContext": {"attributes": {"creationDate": x.time, "mfaAuthenticated": x.one("true|false")}}},
        "requestParameters": {"bucketName": Either("reports"), "key": Personal(f"home/{x.handle}/cv.pdf")},
        "additionalEventData": {"bytesTransferredIn": x.up_to(9000), "bytesTransferredOut": x.up_to(9000), "SignatureVersion": "SigV4"},
        "requestID": Either(x.hex()), "eventID": Either(x.uuid()), "readOnly": x.flag(), "eventType": "AwsApiCall", "managementEvent": x.flag(), "eventCategory": x.one("Data|Management"), "errorCode": x.one("AccessDenied|NoSuchKey"),
        "tlsDetails": {"tlsVersion": "TLSv1.3", "cipherSuite": "TLS_AES_128_GCM_SHA256"},
    }


def segment_track(x):
    return {
        "type": "track", "event": x.one("Order Completed|Product Viewed"), "messageId": Either(x.uuid()), "anonymousId": Personal(x.uuid()), "userId": Personal(str(x.serial())), "timestamp": x.time, "receivedAt": x.time, "channel": "browser",
        "context": {
            "ip": x.ip, "locale": x.one("en-US|de-DE"), "timezone": x.one("America/Los_Angeles|Europe/Berlin"), "userAgent": x.agent, "library": {"name": "analytics.js", "version": "4.1.0"}, "os": {"name": x.one("iOS|Android"), "version": "17.5"}, "screen": {"width": 390, "height": 844, "density": 3},
            "campaign": {"source": x.one("newsletter|google"), "medium": x.one("email|cpc")}, "page": {"url": Personal(f"https://shop.example/u/{x.handle}"), "title": Either("Your basket")}, "location": {"latitude": x.lat, "longitude": x.lon, "city": x.city},
            "traits": {"firstName": x.first, "lastName": x.last, "email": x.email, "age": Personal(18 + x.up_to(60)), "gender": Personal(x.one("female|male")), "birthday": Personal(f"19{60 + x.up_to(39)}-03-14")},
        },
        "properties": {"device": x.one("Mobile|Desktop|Tablet"), "revenue": x.up_to(900) / 4, "shipping": x.up_to(9), "tax": x.up_to(40) / 4, "currency": "USD", "plan": x.one("free|pro"), "products": [{"sku": x.one("TS-204|MG-118"), "category": x.one("Shirts|Mugs"), "price": 12.5, "quantity": 1 + x.up_to(3)}]},
    }


def fhir_condition(x):
    def coded(system, code):
        return {"coding": [{"system": f"http://terminology.hl7.org/CodeSystem/{system}", "code": code, "display": code.replace("-", " ").title()}]}

    code, disease = x.one("44054006 Diabetes|195967001 Asthma|35489007 Depression|56717001 Tuberculosis").split()
    return {
        "resourceType": "Condition", "id": Either(x.uuid()), "meta": {"versionId": Either("1"), "lastUpdated": x.time},
        "clinicalStatus": coded("condition-clinical", x.one("active|resolved|remission")), "verificationStatus": coded("condition-ver-status", x.one("confirmed|provisional")), "category": [coded("condition-category", x.one("problem-list-item|encounter-diagnosis"))],
        "severity": {"text": x.one("Mild|Moderate|Severe")}, "code": {"coding": [{"system": "http://snomed.info/sct", "code": Personal(code), "display": Personal(disease)}], "text": Personal(disease)},
        "subject": {"reference": Personal(f"Patient/{x.serial()}"), "display": x.name}, "encounter": {"reference": Either(f"Encounter/{x.serial()}")}, "onsetDateTime": x.time, "recordedDate": x.time[:10], "note": [{"text": x.prose}],
    }


def github_push(x):
    return {
        "ref": Either("refs/heads/main"), "before": Either(x.hex(digits=40)), "after": Either(x.hex(digits=40)), "created": x.flag(), "forced": x.flag(),
        "repository": {
            "id": Either(x.serial()), "name": Either("widgets"), "full_name": Personal(f"{x.handle}/widgets"), "private": x.flag(), "html_url": Personal(f"https://github.example/{x.handle}/widgets"), "created_at": x.epoch, "updated_at": x.time, "size": x.up_to(9000), "stargazers_count": x.up_to(900),
            "language": x.one("Python|C++|Go"), "has_issues": x.flag(), "forks": x.up_to(90), "open_issues": x.up_to(40), "watchers": x.up_to(900), "default_branch": x.one("main|master"), "visibility": x.one("public|private"), "license": {"key": "mit", "spdx_id": "MIT"},
            "owner": {"login": x.login, "id": Personal(x.serial()), "type": "User", "site_admin": False},
        },
        "pusher": {"name": x.login, "email": x.email}, "sender": {"login": x.login, "id": Personal(x.serial()), "avatar_url": Personal(f"https://avatars.example/u/{x.serial()}")},
        "commits": [{"id": Either(x.hex(digits=40)), "distinct": x.flag(), "message": x.prose, "timestamp": x.time, "author": {"name": x.name, "email": x.email, "username": x.login}, "modified": [Either("README.md")]}],
    }


def shopify_order(x):
    return {
        "id": Either(x.serial()), "order_number": Either(1000 + x.up_to(900)), "email": x.email, "created_at": x.time, "currency": "USD", "total_price": f"{x.up_to(900)}.50", "subtotal_price": f"{x.up_to(900)}.00", "total_tax": "4.20", "total_weight": x.up_to(4000), "taxes_included": x.flag(),
        "financial_status": x.one("paid|refunded"), "fulfillment_status": x.one("fulfilled|partial"), "cancel_reason": x.one("customer|inventory"), "source_name": x.one("web|pos"), "browser_ip": x.ip, "buyer_accepts_marketing": x.flag(), "note": x.prose, "token": Personal(x.hex(digits=32)), "payment_gateway_names": ["shopify_payments"],
        "line_items": [{"id": Either(x.serial()), "title": x.one("Blue Mug|Wool Scarf"), "sku": x.one("MUG-01|SCF-22"), "vendor": "Acme", "quantity": 1 + x.up_to(4), "price": "19.00", "grams": x.up_to(900), "requires_shipping": True, "tax_lines": [{"rate": 0.06, "price": "1.14"}]}],
        "shipping_address": {"first_name": x.first, "last_name": x.last, "address1": x.street, "city": x.city, "zip": x.zip, "phone": x.phone, "country_code": "US", "latitude": x.lat, "longitude": x.lon},
        "customer": {"id": Personal(x.serial()), "email": x.email, "first_name": x.first, "orders_count": x.up_to(20), "state": x.one("enabled|disabled"), "verified_email": x.flag(), "balances": {"total": Personal(x.up_to(9000) + 0.37)}},
    }


def twilio_message(x):
    return {
        "sid": Either(x.hex("SM", 32)), "account_sid": Either(x.hex("AC", 32)), "api_version": "2010-04-01", "body": x.prose, "from": Personal("+14155550199"), "to": x.phone, "direction": x.one("inbound|outbound-api"), "status": x.one("delivered|undelivered|queued"),
        "date_created": "Thu, 04 Jun 2026 09:14:07 +0000", "date_sent": "Thu, 04 Jun 2026 09:14:09 +0000", "error_code": 30003 + x.up_to(5), "num_media": str(x.up_to(2)), "num_segments": str(1 + x.up_to(3)), "price": "-0.00790", "price_unit": "USD",
        "uri": Either(f"/2010-04-01/Messages/{x.hex('SM', 32)}.json"), "FromCity": x.city, "FromZip": x.zip, "FromCountry": "US",
    }


def slack_event(x):
    return {
        "token": Personal(x.hex(digits=24)), "team_id": Either(x.hex("T", 8).upper()), "api_app_id": Either(x.hex("A", 8).upper()), "type": "event_callback", "event_id": Either(x.hex("Ev", 8)), "event_time": x.epoch, "is_ext_shared_channel": x.flag(),
        "event": {
            "type": "message", "subtype": x.one("file_share|thread_broadcast"), "channel": Either(x.hex("C", 8).upper()), "channel_type": x.one("channel|im"), "user": Personal(x.hex("U", 8).upper()), "text": x.prose, "ts": f"{x.epoch}.000200", "reply_count": x.up_to(9),
            "user_profile": {"real_name": x.name, "display_name": x.login, "status_text": Personal(f"Out with {x.first.value}"), "is_restricted": x.flag()}, "reactions": [{"name": x.one("eyes|tada"), "count": 1, "users": [Personal(x.hex("U", 8).upper())]}],
            "files": [{"name": Personal(f"{x.handle}.pdf"), "mimetype": "application/pdf", "filetype": "pdf", "size": x.up_to(900_000)}],
        },
    }


def okta_log_event(x):
    return {
        "uuid": Either(x.uuid()), "published": x.time, "eventType": x.one("user.session.start|user.mfa.factor.activate"), "version": "0", "severity": x.one("INFO|WARN"), "displayMessage": Either("User login to Okta"),
        "actor": {"id": Personal(x.hex("00u")), "type": "User", "alternateId": x.email, "displayName": x.name},
        "client": {"userAgent": {"rawUserAgent": x.agent, "os": x.one("Mac OS X|Windows 10"), "browser": x.one("CHROME|SAFARI")}, "zone": "OFF_NETWORK", "device": x.one("Computer|Mobile|Unknown"), "ipAddress": x.ip, "geographicalContext": {"city": x.city, "country": "United States", "postalCode": x.zip, "geolocation": {"lat": x.lat, "lon": x.lon}}},
        "outcome": {"result": x.one("SUCCESS|FAILURE"), "reason": x.one("INVALID_CREDENTIALS|LOCKED_OUT")}, "transaction": {"type": "WEB", "id": Either(x.hex())},
        "authenticationContext": {"authenticationStep": 0, "credentialType": x.one("PASSWORD|OTP"), "externalSessionId": Personal(x.hex("102"))}, "securityContext": {"asNumber": 7922, "isp": x.one("comcast|Unknown"), "isProxy": x.flag()},
    }


def zendesk_ticket(x):
    return {
        "id": Either(x.up_to(90_000)), "url": Either("https://help.example/api/v2/tickets/35436.json"), "created_at": x.time, "due_at": x.time, "type": x.one("incident|question"), "subject": x.prose, "description": x.prose, "priority": x.one("high|normal|urgent"), "status": x.one("open|solved|hold"),
        "recipient": x.email, "requester_id": Personal(x.serial()), "assignee_id": Personal(x.serial()), "collaborator_ids": [Personal(x.serial())], "followers": [Personal(x.up_to(900))], "group_id": Either(x.serial()), "has_incidents": x.flag(), "is_public": x.flag(), "tags": [x.one("billing|enterprise")],
        "via": {"channel": x.one("email|web"), "source": {"from": {"address": x.email, "name": x.name}}}, "custom_fields": [{"id": Either(27642), "value": Personal(str(x.serial()))}], "satisfaction_rating": {"score": x.one("good|bad"), "comment": x.prose},
        "metric_set": {"reopens": x.up_to(3), "replies": x.up_to(9), "reply_time_in_minutes": {"calendar": x.up_to(900), "business": x.up_to(400)}},
    }


def jira_issue(x):
    def person():
        return {"accountId": Personal(x.hex("5b")), "displayName": x.name, "emailAddress": x.email, "active": True, "accountType": "atlassian"}

    return {
        "timestamp": x.epoch * 1000, "webhookEvent": x.one("jira:issue_created|jira:issue_updated"), "issue_event_type_name": x.one("issue_generic|issue_assigned"), "user": person(),
        "issue": {"id": Either(str(x.serial())), "key": Either(f"OPS-{x.up_to(900)}"), "fields": {
            "summary": x.prose, "issuetype": {"name": x.one("Bug|Story"), "subtask": x.flag(), "hierarchyLevel": 0}, "priority": {"name": x.one("Highest|Low")}, "status": {"name": x.one("In Progress|Done"), "statusCategory": {"colorName": x.one("yellow|green")}},
            "reporter": person(), "created": x.time, "duedate": x.time[:10], "timespent": x.up_to(9000), "workratio": x.up_to(100), "votes": {"votes": x.up_to(9), "hasVoted": Either(x.flag())}, "watches": {"watchCount": x.up_to(9)}, "labels": [x.one("backend|regression")], "customfield_10042": x.phone,
        }},
        "changelog": {"items": [{"field": x.one("assignee|reporter"), "fieldtype": "jira", "fromString": x.name, "toString": x.name}]},
    }


def sendgrid_event(x):
    return {
        "email": x.email, "timestamp": x.epoch, "event": x.one("bounce|click|deferred"), "category": [x.one("receipts|welcome")], "sg_event_id": Either(x.hex()), "sg_message_id": Either(x.hex()), "smtp-id": Either(x.hex()), "ip": x.ip, "useragent": x.agent,
        "reason": Personal(f"550 no mailbox {x.handle}"), "status": x.one("5.1.1|4.2.2"), "type": x.one("bounce|blocked"), "bounce_classification": x.one("Invalid Address|Reputation"), "attempt": str(1 + x.up_to(5)), "tls": x.up_to(2), "sg_machine_open": x.flag(),
        "url": Personal(f"https://shop.example/?u={x.handle}"), "url_offset": {"index": x.up_to(4), "type": "html"}, "asm_group_id": Either(10), "unique_args": {"member": Personal(x.serial()), "greeting": x.first},
    }


def plaid_transaction(x):
    return {
        "transaction_id": Either(x.hex()), "account_id": Personal(x.hex()), "account_owner": x.name, "amount": x.up_to(9000) / 100, "iso_currency_code": "USD", "date": x.time[:10], "authorized_date": x.time[:10], "datetime": x.time, "pending": x.flag(), "payment_channel": x.one("online|in store"),
        "name": Personal(f"Transfer to {x.name.value}"), "merchant_name": Either("Corner Cafe"), "check_number": Personal(str(1000 + x.up_to(900))), "transaction_type": x.one("place|special"), "transaction_code": x.one("purchase|transfer"),
        "personal_finance_category": {"primary": x.one("FOOD_AND_DRINK|TRAVEL"), "confidence_level": x.one("VERY_HIGH|LOW")},
        "location": {"address": x.street, "city": x.city, "region": Either("CA"), "postal_code": x.zip, "country": "US", "lat": x.lat, "lon": x.lon}, "payment_meta": {"payee": x.name, "payer": x.last, "payment_method": "ACH"},
        "account": {"mask": Personal(str(1000 + x.up_to(8999))), "subtype": x.one("checking|brokerage"), "balances": {"available": Personal(x.up_to(9000) + 0.11), "current": Personal(x.up_to(9000) + 0.23), "limit": Personal(2000 + x.up_to(900))}},
    }


# Written once the rules were settled, and never used to change them.
LATER_SHAPES = [jira_issue, sendgrid_event, plaid_transaction]
SHAPES = [stripe_event, cloudtrail_record, segment_track, fhir_condition, github_push, shopify_order, twilio_message, slack_event, okta_log_event, zendesk_ticket]
