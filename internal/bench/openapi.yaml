openapi: 3.0.3
info:
  title: The operations that the benchmark times
  version: "1"
  description: >-
    An SDK is generated before its callers' models are known, so rows are raw JSON. A page's rows are one raw value,
    which lets a caller decode them in a single call.
paths:
  /v1/models/{model}:
    get:
      operationId: listRows
      parameters:
        - $ref: "#/components/parameters/Model"
        - {name: limit, in: query, required: true, schema: {type: integer}}
      responses:
        "200": {description: A page., content: {application/json: {schema: {$ref: "#/components/schemas/Page"}}}}
  /v1/models/{model}/{id}:
    get:
      operationId: getRow
      parameters: [{$ref: "#/components/parameters/Model"}, {$ref: "#/components/parameters/ID"}]
      responses:
        "200": {description: A row., content: {application/json: {schema: {$ref: "#/components/schemas/Read"}}}}
    patch:
      operationId: updateRow
      parameters:
        - $ref: "#/components/parameters/Model"
        - $ref: "#/components/parameters/ID"
        - $ref: "#/components/parameters/Key"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Write"}}}}
      responses:
        "200": {description: A receipt., content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}}
  /v1/projects/{id}/lists:
    post:
      operationId: createList
      parameters: [{$ref: "#/components/parameters/ID"}, {$ref: "#/components/parameters/Key"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/NewList"}}}}
      responses:
        "201": {description: A list., content: {application/json: {schema: {$ref: "#/components/schemas/List"}}}}
components:
  parameters:
    Model: {name: model, in: path, required: true, schema: {type: string}}
    ID: {name: id, in: path, required: true, schema: {type: string}}
    Key: {name: Idempotency-Key, in: header, required: true, schema: {type: string}}
  schemas:
    Read:
      type: object
      required: [object, model, id, data, stamp, claims]
      properties:
        object: {type: string}
        model: {type: string}
        id: {type: string}
        data: {x-go-type: json.RawMessage}
        stamp: {type: integer, format: int64}
        claims: {type: array, items: {x-go-type: json.RawMessage}}
    Page:
      type: object
      required: [object, model, data, has_more, next_cursor, stamp, evidence]
      properties:
        object: {type: string}
        model: {type: string}
        data: {x-go-type: json.RawMessage}
        has_more: {type: boolean}
        next_cursor: {type: string, nullable: true}
        stamp: {type: integer, format: int64}
        evidence: {type: array, items: {$ref: "#/components/schemas/Evidence"}}
    Evidence:
      type: object
      required: [id, stamp]
      properties:
        id: {type: string}
        stamp: {type: integer, format: int64}
    Write:
      type: object
      required: [data]
      properties:
        data: {}
    Receipt:
      type: object
      required: [object, success, status, statusAt, createdAt, lastSyncId, authority, clientTxId, serverTxId, ops]
      properties:
        object: {type: string}
        success: {type: boolean}
        status: {type: string}
        statusAt: {type: string, format: date-time}
        createdAt: {type: string, format: date-time}
        lastSyncId: {type: integer, format: int64}
        authority: {$ref: "#/components/schemas/Authority"}
        clientTxId: {type: string}
        serverTxId: {type: string}
        ops: {type: integer, format: int64}
    Authority:
      type: object
      required: [organizationId, projectId, branchId, syncGroups, operations, participantKind, participantId]
      properties:
        organizationId: {type: string}
        projectId: {type: string}
        branchId: {type: string}
        syncGroups: {type: array, items: {type: string}}
        operations: {type: array, items: {type: string}}
        participantKind: {type: string}
        participantId: {type: string}
    NewList:
      type: object
      required: [name]
      properties:
        name: {type: string}
    List:
      type: object
      required: [id, name]
      properties:
        id: {type: string}
        name: {type: string}
