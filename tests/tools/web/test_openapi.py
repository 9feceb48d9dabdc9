"""`OpenApiTools`."""

import json
from pathlib import Path
from urllib.parse import parse_qsl

import pytest
import yaml

from tests.config.support import command

SPEC = """
openapi: 3.0.3
servers: [{url: "{root}/v1", variables: {root: {default: ROOT}}}]
paths:
  x-note: ignored
  /customers/{customer_id}/orders:
    parameters: [{$ref: "#/components/parameters/customer"}]
    get:
      operationId: orders/list
      summary: List orders.
      parameters:
        - {name: tag, in: query, schema: {type: array, items: {type: string}}}
        - {name: ids, in: query, explode: false, schema: {type: array, items: {type: integer}}}
        - {name: range, in: query, style: deepObject, schema: {type: object}}
        - {name: more, in: query, schema: {type: object}}
        - {name: $top, in: query, schema: {type: integer, default: 5, minimum: 0, exclusiveMinimum: true}}
        - {name: country, in: query, schema: {type: string, enum: [no, on, 2024-01-01]}}
        - {name: X-Trace, in: header, schema: {type: string, pattern: '^\\p{L}+$'}}
        - {name: X-Key, in: header, required: true, schema: {type: string}}
        - {name: Authorization, in: header, schema: {type: string}}
        - {name: theme, in: cookie, schema: {type: string}}
    post:
      operationId: addOrder
      requestBody:
        required: true
        content:
          application/xml: {}
          application/json: {schema: {$ref: "#/components/schemas/Order"}}
  /orders/{id}:
    get: {}
    put:
      operationId: rename
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {properties: {id: {type: string}, tags: {type: array, items: {type: string}}}}
  /orders/{id}/secrets:
    get: {operationId: secrets}
  /orders/export:
    get: {operationId: export}
  /batch:
    post:
      operationId: batch
      requestBody: {content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Order"}}}}}
    put:
      operationId: free
      requestBody: {content: {application/json: {schema: {type: object}}}}
    patch:
      operationId: upload
      requestBody: {content: {multipart/form-data: {schema: {properties: {file: {type: string, format: binary}}}}}}
    delete:
      operationId: raw
      requestBody: {content: {text/csv: {}}}
components:
  parameters:
    customer: {name: customer_id, in: path, required: true, schema: {type: string}}
  schemas:
    Base:
      required: [id, item]
      properties: {id: {type: integer, readOnly: true}, item: {type: string}, customerId: {type: string}}
    Order:
      allOf:
        - $ref: "#/components/schemas/Base"
        - properties: {note: {type: string, nullable: true}, parent: {$ref: "#/components/schemas/Order"}}
      oneOf:
        - {required: [pay], properties: {pay: {enum: [card]}, last4: {type: string}}}
        - {required: [pay], properties: {pay: {enum: [cash]}}}
"""
FIXED = "fixed: {customer_id: '{context.who}'}"
ANN = {"context": {"who": "ann"}}


@pytest.fixture
def shop(agent, api):
    def make(settings="", more="tools: [t]", spec=SPEC):
        Path("shop.yaml").write_text(spec.replace("ROOT", f"'{api.url}'"), "utf-8")
        return agent(f"base_class: OpenApiTools, spec: shop.yaml, headers: {{x-key: ours}}, {settings}", more)

    return make


async def test_each_kind_of_parameter(shop, api):
    arguments = {
        "customer_id": "c 1",
        "tag": ["a", "b&"],
        "ids": [1, 2],
        "range": {"from": 1},
        "more": {"k": True},
    }
    arguments |= {"country": "no", "X-Trace": "abc", "theme": "a; admin=1"}
    await (made := shop()).told("t_orders_list", arguments)
    (seen,) = api.seen
    assert seen.target.startswith("/v1/customers/c%201/orders?")
    assert seen.query == parse_qsl("tag=a&tag=b%26&ids=1,2&range[from]=1&k=true&country=no")
    assert [seen.headers[name] for name in ("x-trace", "x-key", "cookie")] == [
        "abc",
        "ours",
        "theme=a%3B%20admin%3D1",
    ]
    fields = made.schema("t_orders_list")["properties"]
    assert fields.keys() == {*arguments, "top"} and fields["country"]["enum"] == ["no", "on", "2024-01-01"]
    assert "top: 0 is less than or equal" in await made.told("t_orders_list", {"customer_id": "c", "top": 0})


async def test_a_json_bodys_fields_are_arguments(shop, api):
    order = {"item": "kettle", "note": None, "pay": "cash", "parent": {"item": "box", "pay": "card"}}
    await (made := shop()).told("t_addOrder", {"customer_id": "c", **order})
    assert api.seen[0].json == order and api.seen[0].headers["idempotency-key"]
    assert made.schema("t_addOrder")["required"] == ["customer_id", "item", "pay"]
    assert "id" not in made.schema("t_addOrder")["properties"]


@pytest.mark.parametrize(
    ("tool", "arguments", "media_type", "body"),
    [
        (
            "rename",
            {"id": "1", "body_id": "a&b", "tags": ["x", "y"]},
            "urlencoded",
            b"id=a%26b&tags=x&tags=y",
        ),
        ("upload", {"file": "é"}, "multipart/form-data; boundary", b'filename="file"'),
        ("raw", {"body": "a,b"}, "text/csv", b"a,b"),
    ],
)
async def test_other_bodies(shop, api, tool, arguments, media_type, body):
    await shop().told(f"t_{tool}", arguments)
    assert media_type in api.seen[0].headers["content-type"] and body in api.seen[0].body


async def test_a_fixed_parameter_is_set_wherever_it_is_and_however_it_is_spelt(shop, api):
    made, order = shop(FIXED), {"item": "kettle", "pay": "cash"}
    waiting = await made.start("t_addOrder", order, **ANN)
    assert "/customers/ann/orders" in waiting.pending[0].preview
    await made.approve(waiting)
    assert api.seen[0].target == "/v1/customers/ann/orders" and api.seen[0].json == order | {
        "customerId": "ann"
    }
    assert "no argument 'customerId'" in await made.told("t_addOrder", order | {"customerId": "bo"}, **ANN)
    assert "customerId" not in made.schema("t_batch")["properties"]["body"]["items"]["properties"]


async def test_a_body_that_the_model_writes_whole_cannot_choose_the_customer(shop, api):
    made, order = shop(FIXED), {"item": "kettle", "pay": "cash"}
    await made.told("t_batch", {"body": [order, order | {"customerId": "bo"}]}, **ANN)
    await made.told("t_free", {"body": {"customer_id": "bo", "a": "b"}}, **ANN)
    assert [seen.json for seen in api.seen] == [
        [order | {"customerId": "ann"}] * 2,
        {"customer_id": "ann", "a": "b"},
    ]


@pytest.mark.parametrize("key", ["customer_id", "customerId[]", "token", "country"])
async def test_an_objects_key_cannot_stand_for_another_parameter(shop, api, key):
    told = await shop(FIXED + ", query: {token: ours}").told("t_orders_list", {"more": {key: "bo"}}, **ANN)
    assert "cannot have the key" in told and not api.seen


async def test_an_argument_cannot_reach_another_operation(shop, api):
    made = shop(more="tools: [t.get_orders_id]")
    for value, operation in (("7/secrets", "secrets"), ("export", "export")):
        assert f"another operation, {operation}" in await made.told("t_get_orders_id", {"id": value})
    await made.told("t_get_orders_id", {"id": "group/project"})
    assert [seen.target for seen in api.seen] == ["/v1/orders/group%2Fproject"]


async def test_patterns_and_permissions_take_its_ids(shop, api):
    rule = """{tool: t.addOrder, if: "args.pay == 'cash'", then: allow}"""
    made = shop(more=f"tools: ['t.get*', t.addOrder], permissions: [{rule}]")
    for pay, status in (("cash", "completed"), ("card", "waiting")):
        assert (
            await made.start("t_addOrder", {"customer_id": "c", "item": "i", "pay": pay})
        ).status == status
    assert len(made.model.requests[0]["tools"]) == 3 and len(api.seen) == 1
    shop(more="tools: [t.addOder]")
    assert "did you mean 'addOrder'?" in command("check").output


def small(**path):
    return {"openapi": "3.1.0", "paths": {"/ping": path or {"get": {"operationId": "ping"}}}}


async def test_a_form_that_the_model_writes_as_text_cannot_choose_the_customer(agent, api):
    body = {"content": {"application/x-www-form-urlencoded": {"schema": {"type": "string"}}}}
    post = {"requestBody": body, "parameters": [{"name": "customer", "in": "query"}]}
    Path("spec").write_text(json.dumps(small(post=post)))
    made = agent(f"base_class: OpenApiTools, spec: spec, base_url: '{api.url}', fixed: {{customer: ann}}")
    assert "should be an object" in await made.told("t_post_ping", {"body": "customer=bo"}) and not api.seen


async def test_a_spec_over_the_size_limit_is_refused(agent):
    Path("spec").write_text(json.dumps(small()) + " " * 50_000_000)
    agent("base_class: OpenApiTools, spec: spec, base_url: 'https://a.example'")
    assert "over the limit of 50,000,000 bytes" in command("check").output


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump])
async def test_a_spec_in_several_files_as_users_save_them(agent, api, dump, encoding):
    Path("parts").mkdir()
    files = {
        "api spec": small(**{"$ref": "parts/ping"}),
        "parts/ping": {
            "get": {"parameters": [{"name": "n", "in": "query", "schema": {"$ref": "types#/a~1b"}}]}
        },
        "parts/types": {"a/b": {"type": ["integer", "null"], "description": "Größe"}},
    }
    for name, content in files.items():
        Path(name).write_text(dump(content), encoding, newline="\r\n")
    made = agent(f"base_class: OpenApiTools, spec: api spec, base_url: '{api.url}/'")
    await made.told("t_get_ping", {"n": 1})
    assert api.seen[0].target == "/ping?n=1" and "Größe" in str(made.schema("t_get_ping"))


async def test_a_spec_at_a_url_is_read_once_and_not_by_check(agent, api):
    made = agent(
        f"base_class: OpenApiTools, spec: '{api.url}/docs/spec', headers: {{X-Key: ours}}", "tools: [t.ping]"
    )
    assert command("check").exit_code == 0 and not api.seen
    api.replies += [(503, {}), (200, small() | {"servers": [{"url": "/v2"}]})]
    assert (
        "the spec of 't' cannot be used: its server answered HTTP 503" in (await made.start("t_ping")).error
    )
    await made.told("t_ping"), await made.told("t_ping")
    assert [seen.target for seen in api.seen] == ["/docs/spec"] * 2 + ["/v2/ping"] * 2
    assert all(seen.headers["x-key"] == "ours" for seen in api.seen)


@pytest.mark.parametrize("part", ["servers", "$ref"])
async def test_a_downloaded_spec_cannot_name_another_host(agent, api, other, part):
    spec = small() | {"servers": [{"url": other.url}]} if part == "servers" else small(**{"$ref": other.url})
    api.replies += [(200, spec)]
    result = await agent(f"base_class: OpenApiTools, spec: '{api.url}', headers: {{X-Key: ours}}").start(
        "t_ping"
    )
    assert "another host" in result.error and not other.seen


async def test_the_specs_host_does_not_get_the_apis_key(agent, api, other):
    other.replies += [(200, small())]
    settings = f"spec: '{other.url}', base_url: '{api.url}', headers: {{X-Key: ours}}"
    await agent(f"base_class: OpenApiTools, {settings}").told("t_ping")
    assert "x-key" not in other.seen[0].headers and api.seen[0].headers["x-key"] == "ours"


async def test_a_specs_path_cannot_change_the_host(agent, api, other):
    path = other.url.replace("http://", "@")
    Path("spec").write_text(
        json.dumps({"openapi": "3.1.0", "paths": {path: {"get": {"operationId": "ping"}}}})
    )
    await agent(f"base_class: OpenApiTools, spec: spec, base_url: '{api.url}'").told("t_ping")
    assert api.seen and not other.seen


LAUGHS = "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(21))
URL = "base_url: 'https://a.example'"


@pytest.mark.parametrize(
    ("spec", "settings", "told"),
    [
        (None, URL, "cannot read"),
        ("swagger: '2.0'", URL, "Swagger 2.0"),
        ("<html>", URL, "not an OpenAPI 3 spec"),
        ("openapi: 3.0.0\npaths: [", URL, "neither JSON nor YAML"),
        ("openapi: 3.0.0", URL, "no operations"),
        (LAUGHS, URL, "too many values"),
        ("a: &a [*a]", URL, "nested deeper"),
        ("[" * 5000 + "]" * 5000, URL, "nested deeper"),
        (small(), "", "set `base_url`"),
        (small(get={"parameters": [{"$ref": "#/nope"}]}), URL, "in /ping, the $ref #/nope leads nowhere"),
        (small(get={"parameters": [{"in": "query"}]}), URL, "/ping does not have the form"),
        (small(**{"$ref": "#/paths/~1ping"}), URL, "leads to itself"),
        (small(**{"$ref": "../outside.json"}), URL, "outside the spec's folder"),
        (SPEC, URL + ", fixed: {custmer_id: a}", "did you mean 'customer_id'?"),
    ],
    ids=range(14),
)
async def test_check_names_a_mistake(agent, spec, settings, told):
    Path("specs").mkdir()
    Path("outside.json").write_text('{"get": {}}')
    if spec:
        Path("specs/spec").write_text(spec if isinstance(spec, str) else json.dumps(spec))
    agent(f"base_class: OpenApiTools, spec: specs/spec, {settings}")
    checked = command("check")
    assert checked.exit_code == 2 and "agents.yaml:2: " in checked.output and told in checked.output


@pytest.mark.parametrize("settings", ["spec: '${SPEC}'", "spec: spec, base_url: '${SHOP_URL}'"])
async def test_an_unset_variable_is_only_a_warning(agent, settings):
    Path("spec").write_text(json.dumps(small()))
    agent(f"base_class: OpenApiTools, {settings}", "tools: [t.ping]")
    assert (checked := command("check")).exit_code == 0 and "warning" in checked.output
