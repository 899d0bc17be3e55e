openapi: 3.1.0
info:
  title: Postwind, as far as its idempotency page shows it
  version: 0.1.0
  description: >-
    An unofficial description. Only the route and request body of createList are documented by Postwind.
    Whatever is marked x-inferred was not, and was never checked against a server.
servers: [{url: "https://postwind.example/api", description: Replace the origin with your own.}]
security: [{apiKey: []}]
paths:
  /v1/projects/{project_id}/lists:
    get:
      operationId: listLists
      x-inferred: true
      summary: Reads a project's mailing lists. The route is inferred.
      parameters: [{$ref: "#/components/parameters/ProjectID"}]
      responses:
        "200":
          description: The lists.
          content:
            application/json:
              schema: {type: object, required: [data], properties: {data: {type: array, items: {$ref: "#/components/schemas/List"}}}}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: createList
      summary: Adds a mailing list to a project.
      parameters: [{$ref: "#/components/parameters/ProjectID"}, {$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/NewList"}}}}
      responses:
        "201": {description: The new list., content: {application/json: {schema: {$ref: "#/components/schemas/List"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/projects/{project_id}/campaigns/{id}:
    get:
      operationId: getCampaign
      x-inferred: true
      summary: Reads a campaign. The route is inferred.
      parameters: [{$ref: "#/components/parameters/ProjectID"}, {$ref: "#/components/parameters/ID"}]
      responses:
        "200": {description: The campaign., content: {application/json: {schema: {$ref: "#/components/schemas/Campaign"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/projects/{project_id}/campaigns/{id}/launch:
    post:
      operationId: launchCampaign
      x-inferred: true
      summary: Starts sending a campaign. The route is inferred.
      parameters: [{$ref: "#/components/parameters/ProjectID"}, {$ref: "#/components/parameters/ID"}, {$ref: "#/components/parameters/IdempotencyKey"}]
      responses:
        "200": {description: The campaign., content: {application/json: {schema: {$ref: "#/components/schemas/Campaign"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/projects/{project_id}/domains/{id}/verify:
    post:
      operationId: verifyDomain
      x-inferred: true
      summary: Has a sending domain checked. The route is inferred.
      parameters: [{$ref: "#/components/parameters/ProjectID"}, {$ref: "#/components/parameters/ID"}, {$ref: "#/components/parameters/IdempotencyKey"}]
      responses:
        "200": {description: The domain., content: {application/json: {schema: {$ref: "#/components/schemas/Domain"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/projects/{project_id}/api-keys:
    get:
      operationId: listAPIKeys
      x-inferred: true
      summary: Reads a project's API keys, without their secrets. The route is inferred.
      parameters: [{$ref: "#/components/parameters/ProjectID"}]
      responses:
        "200":
          description: The keys.
          content:
            application/json:
              schema: {type: object, required: [data], properties: {data: {type: array, items: {$ref: "#/components/schemas/APIKey"}}}}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: createAPIKey
      x-inferred: true
      summary: Issues an API key. The route is inferred.
      parameters: [{$ref: "#/components/parameters/ProjectID"}, {$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/NewAPIKey"}}}}
      responses:
        "201": {description: The new key., content: {application/json: {schema: {$ref: "#/components/schemas/APIKey"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/projects/{project_id}/api-keys/{id}:
    delete:
      operationId: revokeAPIKey
      x-inferred: true
      summary: Withdraws an API key. The route is inferred.
      parameters: [{$ref: "#/components/parameters/ProjectID"}, {$ref: "#/components/parameters/ID"}]
      responses:
        "204": {description: The key no longer works.}
        default: {$ref: "#/components/responses/Failure"}
components:
  securitySchemes:
    apiKey: {type: http, scheme: bearer}
  parameters:
    ProjectID: {name: project_id, in: path, required: true, schema: {type: string}}
    ID: {name: id, in: path, required: true, schema: {type: string}}
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      schema: {type: string, pattern: "^[!-~]{1,128}$", x-go-type-skip-optional-pointer: false}
  responses:
    Failure: {description: A refusal., content: {application/json: {schema: {$ref: "#/components/schemas/ErrorEnvelope"}}}}
  schemas:
    NewList:
      description: is what a list is made from.
      type: object
      required: [name]
      properties: {name: {type: string}}
    List:
      description: is a mailing list. Its shape is inferred.
      x-inferred: true
      type: object
      required: [id, name]
      properties: {id: {type: string}, name: {type: string}}
    Campaign:
      description: is a campaign. Its shape is inferred.
      x-inferred: true
      type: object
      properties: {id: {type: string}, status: {type: string}}
    Domain:
      description: is a sending domain after its check. Its shape is inferred.
      x-inferred: true
      type: object
      properties: {id: {type: string}, status: {type: string}}
    NewAPIKey:
      description: is what an API key is made from. Its shape is inferred.
      x-inferred: true
      type: object
      properties: {name: {type: string}}
    APIKey:
      description: is a new API key. Its shape is inferred, but for id and key.
      x-inferred: true
      type: object
      required: [id, key]
      properties:
        id: {type: string}
        name: {type: string}
        key:
          description: is the secret. A replay has null here.
          type: [string, "null"]
          x-go-type: surewrite.Secret
          x-go-type-skip-optional-pointer: true
          x-go-type-import: {path: github.com/surewrite/surewrite}
    ErrorEnvelope:
      description: is the body of a refusal. Its shape is inferred.
      x-inferred: true
      type: object
      required: [code]
      properties:
        code: {type: string}
        message: {type: string}
        errors: {type: array, items: {$ref: "#/components/schemas/FieldError"}}
    FieldError:
      description: is a fault in one input. Its shape is inferred.
      x-inferred: true
      type: object
      required: [field, code]
      properties: {field: {type: string}, code: {type: string}, message: {type: string}}
