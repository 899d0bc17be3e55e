openapi: 3.1.0
info:
  title: Ablo, as surewrite speaks it
  version: 0.55.0
  description: >-
    An unofficial description of the 32 operations in Ablo 0.55.0, widened to fit the replies of later servers (0.67),
    of the three that those servers add, and of the six that Ablo's document leaves out: five for webhook endpoints, and a key's identity.
    It is shaped for Go: every object has a name, variants are merged into one object with optional members,
    and log positions are 64-bit integers. It carries the patterns and bounds of Ablo's document;
    a reply's member that serves in several places has the widest of them.
servers:
  - url: https://api.abloatai.com/api
security:
  - apiKey: []

paths:
  /v1/models/{model}:
    parameters: [{$ref: "#/components/parameters/Model"}]
    get:
      operationId: listModelRows
      summary: Read one page of a model's rows.
      parameters:
        - {$ref: "#/components/parameters/Limit"}
        - {$ref: "#/components/parameters/Cursor"}
        - {$ref: "#/components/parameters/StartingAfter"}
        - {name: where, in: query, schema: {type: string}, x-go-type-skip-optional-pointer: false, description: "A JSON array of [field, value] or [field, operator, value] clauses, all of which must hold."}
        - {name: order_by, in: query, schema: {type: string}, x-go-type-skip-optional-pointer: false, description: The field to sort on.}
        - {name: order, in: query, schema: {$ref: "#/components/schemas/SortOrder"}, x-go-type-skip-optional-pointer: false, description: The direction of the sort.}
      responses:
        "200": {description: The page., content: {application/json: {schema: {$ref: "#/components/schemas/ModelPage"}}}}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: createModelRow
      summary: Add a row under an id the caller picks.
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ModelWrite"}}}}
      responses:
        "200": {description: The write was taken., content: {application/json: {schema: {$ref: "#/components/schemas/CommitReceipt"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/models/{model}/{id}:
    parameters: [{$ref: "#/components/parameters/Model"}, {$ref: "#/components/parameters/ID"}]
    get:
      operationId: getModelRow
      summary: Read one row and its stamp.
      responses:
        "200": {description: "The row, or null data if there is none.", content: {application/json: {schema: {$ref: "#/components/schemas/ModelRead"}}}}
        default: {$ref: "#/components/responses/Failure"}
    patch:
      operationId: updateModelRow
      summary: Set some of a row's top-level fields.
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ModelWrite"}}}}
      responses:
        "200": {description: The write was taken. An absent row is named in missingIds., content: {application/json: {schema: {$ref: "#/components/schemas/CommitReceipt"}}}}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: deleteModelRow
      summary: Remove a row.
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody: {required: false, content: {application/json: {schema: {$ref: "#/components/schemas/ModelWrite"}}}}
      responses:
        "200": {description: The write was taken. An absent row is named in missingIds., content: {application/json: {schema: {$ref: "#/components/schemas/CommitReceipt"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/models/{model}/{id}/text/{field}:
    parameters: [{$ref: "#/components/parameters/Model"}, {$ref: "#/components/parameters/ID"}, {$ref: "#/components/parameters/Field"}]
    get:
      operationId: getModelTextHistory
      summary: Read the kept edits of a text field, on servers from 0.67.
      responses:
        "200": {description: The history., content: {application/json: {schema: {$ref: "#/components/schemas/TextHistory"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/models/{model}/{id}/counter/{field}:
    parameters: [{$ref: "#/components/parameters/Model"}, {$ref: "#/components/parameters/ID"}, {$ref: "#/components/parameters/Field"}]
    get:
      operationId: getModelCounterHistory
      summary: Read the kept edits of a counter field, on servers from 0.67.
      responses:
        "200": {description: The history., content: {application/json: {schema: {$ref: "#/components/schemas/CounterHistory"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/reads:
    post:
      operationId: readModelBatch
      summary: Make several reads in one request, on servers from 0.66.10.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ReadBatchRequest"}}}}
      responses:
        "200": {description: One answer for each read., content: {application/json: {schema: {$ref: "#/components/schemas/ReadBatch"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/models/{model}/{id}/claim:
    parameters: [{$ref: "#/components/parameters/Model"}, {$ref: "#/components/parameters/ID"}]
    post:
      operationId: acquireModelClaim
      summary: Ask for a lease on the row in the path.
      requestBody: {required: false, content: {application/json: {schema: {$ref: "#/components/schemas/ClaimRequest"}}}}
      responses:
        "201": {description: The lease is granted., content: {application/json: {schema: {$ref: "#/components/schemas/ClaimAcquire"}}}}
        "202": {description: The caller waits in line., content: {application/json: {schema: {$ref: "#/components/schemas/ClaimAcquire"}}}}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: releaseModelClaim
      summary: Give up whatever claim the caller has on a row.
      responses:
        "200": {description: Whether there was one., content: {application/json: {schema: {$ref: "#/components/schemas/ClaimRelease"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/models/{model}/{id}/claim/heartbeat:
    parameters: [{$ref: "#/components/parameters/Model"}, {$ref: "#/components/parameters/ID"}]
    post:
      operationId: heartbeatModelClaim
      summary: Keep the caller's claim on a row alive.
      requestBody: {required: false, content: {application/json: {schema: {$ref: "#/components/schemas/HeartbeatRequest"}}}}
      responses:
        "200": {description: The claim still stands., content: {application/json: {schema: {$ref: "#/components/schemas/ClaimHeartbeat"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/models/{model}/{id}/claim/reorder:
    parameters: [{$ref: "#/components/parameters/Model"}, {$ref: "#/components/parameters/ID"}]
    post:
      operationId: reorderModelClaimQueue
      summary: Move chosen waiters to the head of a row's line.
      requestBody: {required: false, content: {application/json: {schema: {$ref: "#/components/schemas/ReorderRequest"}}}}
      responses:
        "200": {description: Whether the line changed., content: {application/json: {schema: {$ref: "#/components/schemas/ClaimReorder"}}}}
        default: {$ref: "#/components/responses/Failure"}

  /v1/claims:
    get:
      operationId: listClaims
      summary: Find live claims. Waiters are included only when both model and id are given.
      parameters:
        - {name: model, in: query, schema: {type: string}, x-go-type-skip-optional-pointer: false, description: Only claims on this model.}
        - {name: id, in: query, schema: {type: string}, x-go-type-skip-optional-pointer: false, description: Only claims on this row.}
        - {name: field, in: query, schema: {type: string}, x-go-type-skip-optional-pointer: false, description: Only claims on this field.}
        - {name: actorId, in: query, schema: {type: string}, x-go-type-skip-optional-pointer: false, description: Only claims of this participant.}
        - {name: actorKind, in: query, schema: {$ref: "#/components/schemas/ParticipantKind"}, x-go-type-skip-optional-pointer: false, description: Only claims of this kind of participant.}
        - {name: onBehalfOfId, in: query, schema: {type: string}, x-go-type-skip-optional-pointer: false, description: Only claims made for this participant.}
        - {name: capabilityId, in: query, schema: {type: string}, x-go-type-skip-optional-pointer: false, description: Only claims made with this capability.}
      responses:
        "200": {description: "Holders, then waiters.", content: {application/json: {schema: {$ref: "#/components/schemas/ClaimList"}}}}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: acquireClaim
      summary: Ask for a lease on the row in the body's target.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ClaimRequest"}}}}
      responses:
        "201": {description: The lease is granted., content: {application/json: {schema: {$ref: "#/components/schemas/ClaimAcquire"}}}}
        "202": {description: The caller waits in line., content: {application/json: {schema: {$ref: "#/components/schemas/ClaimAcquire"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/claims/heartbeat:
    post:
      operationId: heartbeatClaims
      summary: Keep all of the caller's held leases alive. Places in a line are not renewed.
      requestBody: {required: false, content: {application/json: {schema: {$ref: "#/components/schemas/HeartbeatRequest"}}}}
      responses:
        "200": {description: The fate of each lease., content: {application/json: {schema: {$ref: "#/components/schemas/ClaimHeartbeatBatch"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/claims/{claimId}:
    parameters: [{$ref: "#/components/parameters/ClaimID"}]
    get:
      operationId: getClaim
      summary: Read the state of one of the caller's claims.
      responses:
        "200": {description: The state., content: {application/json: {schema: {$ref: "#/components/schemas/ClaimState"}}}}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: releaseClaim
      summary: Give up a lease or a place in line.
      responses:
        "200": {description: Whether there was one., content: {application/json: {schema: {$ref: "#/components/schemas/ClaimRelease"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/claims/{claimId}/heartbeat:
    parameters: [{$ref: "#/components/parameters/ClaimID"}]
    post:
      operationId: heartbeatClaim
      summary: Keep a lease or a place in line alive.
      requestBody: {required: false, content: {application/json: {schema: {$ref: "#/components/schemas/HeartbeatRequest"}}}}
      responses:
        "200": {description: The claim still stands., content: {application/json: {schema: {$ref: "#/components/schemas/ClaimHeartbeat"}}}}
        default: {$ref: "#/components/responses/Failure"}

  /v1/commits:
    get:
      operationId: listCommits
      summary: Read one page of commit records.
      parameters:
        - {$ref: "#/components/parameters/Limit"}
        - {$ref: "#/components/parameters/Cursor"}
        - {name: actorId, in: query, schema: {type: string, minLength: 1}, x-go-type-skip-optional-pointer: false, description: Only commits of this participant.}
        - {name: status, in: query, schema: {$ref: "#/components/schemas/CommitStatus"}, x-go-type-skip-optional-pointer: false, description: Only commits in this state.}
      responses:
        "200": {description: The page., content: {application/json: {schema: {$ref: "#/components/schemas/CommitPage"}}}}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: commit
      summary: Apply several operations in order, all or none.
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/CommitRequest"}}}}
      responses:
        "200": {description: The batch was taken., content: {application/json: {schema: {$ref: "#/components/schemas/CommitReceipt"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/commits/{id}:
    parameters: [{$ref: "#/components/parameters/ID"}]
    get:
      operationId: getCommit
      summary: Look up a commit by the idempotency key it was sent under.
      responses:
        "200":
          description: The record, or null for a key the server does not know.
          content: {application/json: {schema: {anyOf: [{$ref: "#/components/schemas/CommitRecord"}, {type: "null"}]}}}
        default: {$ref: "#/components/responses/Failure"}

  /v1/logs:
    get:
      operationId: listLogEntries
      summary: Read one page of the change log, oldest entry first.
      parameters:
        - {$ref: "#/components/parameters/Limit"}
        - {name: after, in: query, schema: {type: string}, x-go-type-skip-optional-pointer: false, description: The cursor to go on from. Without it the page holds the latest entries.}
        - {name: model, in: query, schema: {type: string}, x-go-type-skip-optional-pointer: false, description: Only changes to this model.}
        - {name: op, in: query, schema: {$ref: "#/components/schemas/LogOp"}, x-go-type-skip-optional-pointer: false, description: Only changes of this kind.}
        - {name: since, in: query, schema: {type: string}, x-go-type-skip-optional-pointer: false, description: Only changes at or after this ISO 8601 time.}
      responses:
        "200": {description: The page., content: {application/json: {schema: {$ref: "#/components/schemas/LogPage"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/logs/delivery:
    get:
      operationId: getLogDelivery
      summary: Count recent changes that no subscriber could receive.
      responses:
        "200": {description: The counts., content: {application/json: {schema: {$ref: "#/components/schemas/LogDelivery"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/schema:
    get:
      operationId: getSchema
      summary: Read the models deployed on the key's branch.
      responses:
        "200": {description: The schema., content: {application/json: {schema: {$ref: "#/components/schemas/Schema"}}}}
        default: {$ref: "#/components/responses/Failure"}

  /v1/ephemeral_keys:
    post:
      operationId: mintEphemeralKey
      summary: Make a short-lived key for one end user. Needs a secret key.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/EphemeralKeyRequest"}}}}
      responses:
        "201": {description: The new key., content: {application/json: {schema: {$ref: "#/components/schemas/EphemeralKey"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/capabilities:
    post:
      operationId: mintCapability
      summary: Make a restricted key for an agent or a system. Needs a secret key.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/CapabilityRequest"}}}}
      responses:
        "201": {description: The new key., content: {application/json: {schema: {$ref: "#/components/schemas/Capability"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/capabilities/{id}:
    parameters: [{$ref: "#/components/parameters/ID"}]
    get:
      operationId: getCapability
      summary: Read what the server knows of a capability.
      responses:
        "200": {description: The shape of this reply is not published., content: {application/json: {schema: {}}}}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: revokeCapability
      summary: End a capability or an ephemeral key at once.
      responses:
        "200": {description: The key no longer works., content: {application/json: {schema: {$ref: "#/components/schemas/CapabilityRevocation"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/capabilities/{id}/rotate:
    parameters: [{$ref: "#/components/parameters/ID"}]
    post:
      operationId: rotateCapability
      summary: Replace a capability with a new one of the same scope.
      requestBody: {required: false, content: {application/json: {schema: {$ref: "#/components/schemas/RotateRequest"}}}}
      responses:
        "201": {description: The replacement., content: {application/json: {schema: {$ref: "#/components/schemas/RotatedCapability"}}}}
        default: {$ref: "#/components/responses/Failure"}

  /v1/branches:
    get:
      operationId: listBranches
      summary: Read one page of the project's branches.
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100}, x-go-type-skip-optional-pointer: false, description: The most items a page may hold.}
        - {$ref: "#/components/parameters/Cursor"}
        - {$ref: "#/components/parameters/StartingAfter"}
      responses:
        "200": {description: The page., content: {application/json: {schema: {$ref: "#/components/schemas/BranchPage"}}}}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: createBranch
      summary: Add a branch to the project.
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/BranchRequest"}}}}
      responses:
        "201": {description: The new branch., content: {application/json: {schema: {$ref: "#/components/schemas/Branch"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/branches/{id}:
    parameters: [{$ref: "#/components/parameters/ID"}]
    get:
      operationId: getBranch
      summary: Read one branch.
      responses:
        "200": {description: The branch., content: {application/json: {schema: {$ref: "#/components/schemas/Branch"}}}}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: deleteBranch
      summary: Remove a branch other than the root, along with its keys.
      responses:
        "200": {description: The branch as it ended., content: {application/json: {schema: {$ref: "#/components/schemas/Branch"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/branches/{id}/credentials:
    parameters: [{$ref: "#/components/parameters/ID"}]
    post:
      operationId: mintBranchCredential
      summary: Make an expiring key that works on one branch.
      requestBody: {required: false, content: {application/json: {schema: {$ref: "#/components/schemas/BranchCredentialRequest"}}}}
      responses:
        "201": {description: The new key., content: {application/json: {schema: {$ref: "#/components/schemas/BranchCredential"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/branches/{id}/status:
    parameters: [{$ref: "#/components/parameters/ID"}]
    get:
      operationId: getBranchStatus
      summary: Find out whether a branch is ready, and what holds it up.
      responses:
        "200": {description: The findings., content: {application/json: {schema: {$ref: "#/components/schemas/BranchStatus"}}}}
        default: {$ref: "#/components/responses/Failure"}
  # Guess: the success statuses of the webhook routes are not published.
  /v1/webhook_endpoints:
    get:
      operationId: listWebhookEndpoints
      summary: Read the webhook endpoints of the key's branch.
      responses:
        "200": {description: The endpoints., content: {application/json: {schema: {$ref: "#/components/schemas/WebhookEndpointList"}}}}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: createWebhookEndpoint
      summary: Have changes sent to a URL.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/WebhookEndpointRequest"}}}}
      responses:
        "201": {description: The new endpoint and its secret., content: {application/json: {schema: {$ref: "#/components/schemas/WebhookEndpoint"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/webhook_endpoints/{id}:
    parameters: [{$ref: "#/components/parameters/ID"}]
    delete:
      operationId: deleteWebhookEndpoint
      summary: Remove a webhook endpoint.
      responses:
        "200": {description: The endpoint is gone. The body has no published shape., content: {application/json: {schema: {}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/webhook_endpoints/{id}/roll_secret:
    parameters: [{$ref: "#/components/parameters/ID"}]
    post:
      operationId: rollWebhookSecret
      summary: Replace the secret that signs an endpoint's deliveries.
      responses:
        "200": {description: The endpoint and its new secret., content: {application/json: {schema: {$ref: "#/components/schemas/WebhookEndpoint"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/webhook_endpoints/{id}/enable:
    parameters: [{$ref: "#/components/parameters/ID"}]
    post:
      operationId: enableWebhookEndpoint
      summary: Resume deliveries to a disabled endpoint.
      responses:
        "200": {description: The endpoint., content: {application/json: {schema: {$ref: "#/components/schemas/WebhookEndpoint"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /auth/identity:
    get:
      operationId: getIdentity
      summary: Read who the key acts as, and which sync groups it has.
      responses:
        "200": {description: The key's identity., content: {application/json: {schema: {$ref: "#/components/schemas/Identity"}}}}
        default: {$ref: "#/components/responses/Failure"}

components:
  securitySchemes:
    apiKey: {type: http, scheme: bearer, description: Any kind of Ablo key.}

  parameters:
    Model: {name: model, in: path, required: true, schema: {type: string}, description: The model's key in the schema.}
    ID: {name: id, in: path, required: true, schema: {type: string}, description: The id of the resource.}
    Field: {name: field, in: path, required: true, schema: {type: string}, description: The name of the field.}
    ClaimID: {name: claimId, in: path, required: true, schema: {type: string}, description: The id of the claim.}
    Limit: {name: limit, in: query, schema: {type: integer, minimum: 1}, x-go-type-skip-optional-pointer: false, description: The most items a page may hold.}
    Cursor: {name: cursor, in: query, schema: {type: string, minLength: 1}, x-go-type-skip-optional-pointer: false, description: The cursor that came with the page before.}
    StartingAfter:
      {name: starting_after, in: query, deprecated: true, x-deprecated-reason: Use Cursor., schema: {type: string}, x-go-type-skip-optional-pointer: false, description: An older way to page.}
    IdempotencyKey:
      {name: Idempotency-Key, in: header, schema: {type: string, minLength: 1, maxLength: 255}, x-go-type-skip-optional-pointer: false, description: Makes a repeat of the request replay the first result.}

  responses:
    Failure: {description: The request failed., content: {application/json: {schema: {$ref: "#/components/schemas/ErrorEnvelope"}}}}

  schemas:
    # Participants
    ParticipantKind:
      description: is the sort of caller behind a key.
      type: string
      enum: [user, agent, system]
    Participant:
      description: names one caller.
      type: object
      required: [kind, id]
      properties:
        kind: {$ref: "#/components/schemas/ParticipantKind"}
        id: {type: string}
    Authority:
      description: is who a key acts as and what it may do. Empty operations mean no restriction.
      type: object
      required: [organizationId, projectId, branchId, syncGroups, operations, participantKind, participantId, deliveryPartition]
      properties:
        organizationId: {type: string, minLength: 1}
        projectId: {type: [string, "null"], minLength: 1, x-go-type-skip-optional-pointer: true}
        branchId: {type: [string, "null"], minLength: 1, x-go-type-skip-optional-pointer: true}
        syncGroups: {type: array, items: {type: string}}
        operations: {type: array, items: {type: string, pattern: '^[^.\s]+\.(read|create|update|delete)$'}}
        participantKind: {$ref: "#/components/schemas/ParticipantKind"}
        participantId: {type: string, minLength: 1}
        deliveryPartition: {anyOf: [{$ref: "#/components/schemas/DeliveryPartition"}, {type: "null"}], x-go-type: DeliveryPartition, x-go-type-skip-optional-pointer: false}
    Identity:
      description: is who a key acts as, and which changes a socket may get with it. Its shape is not published.
      type: object
      required: [participantKind, participantId, syncGroups]
      properties:
        participantKind: {$ref: "#/components/schemas/ParticipantKind"}
        participantId: {type: string}
        syncGroups: {type: array, items: {type: string}}
        deliveryPartition: {anyOf: [{$ref: "#/components/schemas/DeliveryPartition"}, {type: "null"}], x-go-type: DeliveryPartition, x-go-type-skip-optional-pointer: false}
        accountScope: {type: string}
        projectId: {type: [string, "null"], x-go-type-skip-optional-pointer: true}
        branchId: {type: [string, "null"], x-go-type-skip-optional-pointer: true}
        branchRoot: {type: boolean}
        authority: {$ref: "#/components/schemas/Authority"}
        userMeta: {type: object, x-go-type: json.RawMessage}
    DeliveryPartition:
      description: is one share of a split change feed.
      type: object
      required: [index, count]
      properties:
        index: {type: integer, minimum: 0, maximum: 9007199254740991}
        count: {type: integer, minimum: 2, maximum: 9007199254740991}

    # Errors
    ErrorEnvelope:
      description: is the body of every failure. The members after errors come only with certain codes.
      type: object
      required: [type, message]
      properties:
        type: {type: string}
        code: {type: string}
        message: {type: string}
        param: {type: string}
        doc_url: {type: string}
        request_id: {type: string}
        event_id: {type: string}
        errors: {type: array, items: {$ref: "#/components/schemas/FieldError"}}
        readAt: {type: integer, x-go-type-skip-optional-pointer: false}
        conflicts: {type: array, items: {$ref: "#/components/schemas/Conflict"}}
        heldBy: {type: string}
        heldByClaim: {$ref: "#/components/schemas/HeldClaim", x-go-type-skip-optional-pointer: false}
        claims: {type: array, items: {$ref: "#/components/schemas/HeldClaim"}}
        policyReason: {type: string}
        reason: {type: string}
        requiredCapability: {$ref: "#/components/schemas/RequiredCapability", x-go-type-skip-optional-pointer: false}
        retryAfterSeconds: {type: number}
        missingIds: {type: array, items: {type: string}, x-go-name: MissingIDs}
    FieldError:
      description: is one fault in a request that has several.
      type: object
      required: [message]
      properties:
        code: {type: string}
        message: {type: string}
        param: {type: string}
    Conflict:
      description: is a row that changed after it was read.
      type: object
      properties:
        model: {type: string}
        id: {type: string}
        observedSyncId: {type: integer}
    HeldClaim:
      description: is a claim that stands in the caller's way. Its times are Unix milliseconds.
      type: object
      required: [claimId, entityType, entityId, declaredAt, expiresAt]
      properties:
        claimId: {type: string}
        entityType: {type: string}
        entityId: {type: string}
        field: {type: string}
        fields: {type: array, items: {type: string}}
        description: {type: string}
        meta: {type: object, x-go-type: json.RawMessage}
        declaredAt: {type: integer}
        expiresAt: {type: integer}
        onBehalfOfId: {type: [string, "null"], x-go-type-skip-optional-pointer: true}
        onBehalfOfKind: {type: [string, "null"], x-go-type: ParticipantKind, x-go-type-skip-optional-pointer: true}
        capabilityId: {type: [string, "null"], x-go-type-skip-optional-pointer: true}
    RequiredCapability:
      description: is the grant that a refused request lacked.
      type: object
      required: [scope]
      properties:
        scope: {type: string}
        constraints: {type: object, x-go-type: json.RawMessage}
        issuer: {type: string}
        ttlSeconds: {type: integer}
        nonce: {type: string}

    # Rows
    SortOrder:
      description: is the direction of a sort.
      type: string
      enum: [asc, desc]
    ModelRead:
      description: is one row with the log position it was read at. Data is null if the row is missing.
      type: object
      required: [object, model, id, data, stamp, claims]
      properties:
        object: {type: string, pattern: ^model$}
        model: {type: string}
        id: {type: string}
        data: {type: [object, "null"], x-go-type: json.RawMessage, x-go-type-skip-optional-pointer: true}
        stamp: {type: integer}
        claims: {type: array, items: {$ref: "#/components/schemas/Claim"}}
    ModelPage:
      description: is one page of rows.
      type: object
      required: [object, model, data, has_more, next_cursor, stamp]
      properties:
        object: {type: string, pattern: ^list$}
        model: {type: string}
        data: {type: array, items: {type: object, x-go-type: json.RawMessage}}
        has_more: {type: boolean}
        next_cursor: {type: [string, "null"], x-go-type-skip-optional-pointer: true}
        stamp: {type: integer}
        evidence: {type: array, items: {$ref: "#/components/schemas/RowEvidence"}}
    RowEvidence:
      description: is the stamp of one row in a page.
      type: object
      required: [id, stamp]
      properties:
        id: {type: string, minLength: 1}
        stamp: {type: integer, minimum: 0, maximum: 9007199254740991}
    ReadBatchRequest:
      description: is up to 50 reads, which do not share a snapshot.
      type: object
      required: [reads]
      properties:
        reads: {type: array, minItems: 1, maxItems: 50, items: {$ref: "#/components/schemas/BatchedRead"}}
    BatchedReadKind:
      description: tells a read of one row from a read of a page.
      type: string
      enum: [read, list]
    BatchedRead:
      description: is one read of a batch. A row takes id, and a page takes the list route's parameters in query.
      type: object
      required: [kind, model]
      properties:
        kind: {$ref: "#/components/schemas/BatchedReadKind"}
        model: {type: string}
        id: {type: string}
        query: {type: object, additionalProperties: {type: string}, x-go-type-skip-optional-pointer: false}
    ReadBatch:
      description: holds the answers to a batch, in the order of its reads.
      type: object
      required: [results]
      properties:
        results: {type: array, items: {$ref: "#/components/schemas/BatchedAnswer"}}
    BatchedAnswer:
      description: is either a result, which is a ModelRead or a ModelPage, or a status and an error.
      type: object
      properties:
        result: {anyOf: [{$ref: "#/components/schemas/ModelRead"}, {$ref: "#/components/schemas/ModelPage"}], x-go-type: json.RawMessage}
        status: {type: integer}
        error: {$ref: "#/components/schemas/ErrorEnvelope"}
    TextHistory:
      description: is a checkpoint of a text field and the edits accepted since, oldest first.
      type: object
      required: [base, edits]
      properties:
        base: {$ref: "#/components/schemas/TextBase"}
        edits: {type: array, items: {$ref: "#/components/schemas/TextEdit"}}
    TextBase:
      description: is the value of a text field at one version.
      type: object
      required: [epoch, version, value]
      properties:
        epoch: {type: string}
        version: {type: integer}
        value: {type: string}
    TextEdit:
      description: is an accepted edit and the version that it made. Each step keeps code points (a number), inserts (a string) or deletes (an object with d).
      type: object
      required: [id, epoch, version, operation]
      properties:
        id: {type: string}
        epoch: {type: string}
        version: {type: integer}
        operation: {type: array, items: {type: [integer, string, object], x-go-type: json.RawMessage}}
    CounterHistory:
      description: is a checkpoint of a counter field and the edits accepted since, oldest first.
      type: object
      required: [base, edits]
      properties:
        base: {$ref: "#/components/schemas/CounterBase"}
        edits: {type: array, items: {$ref: "#/components/schemas/CounterEdit"}}
    CounterBase:
      description: is the value of a counter field at one version.
      type: object
      required: [epoch, version, value]
      properties:
        epoch: {type: string}
        version: {type: integer}
        value: {type: integer}
    CounterEdit:
      description: is an accepted edit and the version that it made. Its operation is the amount added.
      type: object
      required: [id, epoch, version, operation]
      properties:
        id: {type: string}
        epoch: {type: string}
        version: {type: integer}
        operation: {type: integer}
    ModelWrite:
      description: is the body of a create, update or delete. Servers from 0.58 ignore onStale and track.
      type: object
      properties:
        id: {type: string}
        data: {type: object, x-go-type: json.RawMessage}
        claim: {type: string}
        fenceToken: {type: integer, x-go-type-skip-optional-pointer: false}
        readAt: {type: integer, minimum: 0, maximum: 9007199254740991, x-go-type-skip-optional-pointer: false}
        onStale: {$ref: "#/components/schemas/OnStale"}
        reads: {type: array, maxItems: 500, items: {$ref: "#/components/schemas/ReadGuard"}}
        track: {type: array, maxItems: 500, items: {$ref: "#/components/schemas/TrackGuard"}}
        idempotencyKey: {type: string}
    OnStale:
      description: says what becomes of a write whose guard is out of date.
      type: string
      enum: [reject, overwrite, notify]
    ReadGuard:
      description: "ties a write to something read earlier: a row (model and id) or a sync group."
      type: object
      required: [readAt]
      properties:
        model: {type: string}
        id: {type: string}
        group: {type: string, pattern: '^[a-z][a-z0-9_]*:[\s\S]{1,}$'}
        fields: {type: array, items: {type: string}}
        readAt: {type: integer, minimum: 0, maximum: 9007199254740991}
        onStale: {$ref: "#/components/schemas/OnStale"}
    TrackGuard:
      description: watches a row (model and id) or a sync group across later commits. Servers from 0.58 lack it.
      type: object
      properties:
        model: {type: string}
        id: {type: string}
        group: {type: string, pattern: '^[a-z][a-z0-9_]*:[\s\S]{1,}$'}
        readAt: {type: integer, minimum: 0, maximum: 9007199254740991, x-go-type-skip-optional-pointer: false}
        onStale: {type: string, pattern: ^(reject|notify)$, x-go-type: OnStale}

    # Commits
    CommitRequest:
      description: is a batch of operations. Servers from 0.58 need operations and refuse track.
      type: object
      properties:
        operations: {type: array, minItems: 1, maxItems: 500, items: {$ref: "#/components/schemas/CommitOperation"}}
        reads: {type: array, maxItems: 500, items: {$ref: "#/components/schemas/ReadGuard"}}
        track: {type: array, maxItems: 500, items: {$ref: "#/components/schemas/TrackGuard"}}
    CommitAction:
      description: is what an operation does to its row.
      type: string
      enum: [create, update, delete, archive, unarchive]
    CommitOperation:
      description: is one write in a batch. Where holds the values that an update expects to find.
      type: object
      required: [action, model]
      properties:
        action: {$ref: "#/components/schemas/CommitAction"}
        model: {type: string}
        id: {type: string}
        data: {type: object, x-go-type: json.RawMessage}
        where: {type: object, x-go-type: json.RawMessage}
        transactionId: {type: string, maxLength: 255}
        claimId: {type: string, minLength: 1}
        fenceToken: {type: integer, x-go-type-skip-optional-pointer: false}
        readAt: {type: integer, minimum: 0, maximum: 9007199254740991, x-go-type-skip-optional-pointer: false}
        onStale: {$ref: "#/components/schemas/OnStale"}
    CommitStatus:
      description: is how far a commit got. A queued one is stored but not yet readable. Only records are ever rejected.
      type: string
      enum: [queued, confirmed, rejected]
    CommitReceipt:
      description: answers a write. Rows named in missingIds were not written, and notifications can mean a write was held back.
      type: object
      required: [object, status, statusAt, createdAt, success, clientTxId, serverTxId, lastSyncId, ops, authority]
      properties:
        object: {type: string, pattern: ^commit_receipt$}
        id: {type: string, minLength: 1}
        status: {$ref: "#/components/schemas/CommitStatus"}
        statusAt: {type: string, format: date-time}
        createdAt: {type: string, format: date-time}
        success: {type: boolean}
        clientTxId: {type: string, minLength: 1}
        serverTxId: {type: string, minLength: 1}
        lastSyncId: {type: integer, minimum: 0, maximum: 9007199254740991}
        correlationId: {type: string, minLength: 1, maxLength: 255}
        ops: {type: integer, minimum: 0, maximum: 9007199254740991}
        authority: {$ref: "#/components/schemas/Authority"}
        missingIds: {type: array, items: {type: string, minLength: 1}, x-go-name: MissingIDs}
        notifications: {type: array, items: {$ref: "#/components/schemas/StaleNotification"}}
        operationResults: {type: array, minItems: 1, items: {$ref: "#/components/schemas/OperationResult"}}
    OperationOutcome:
      description: is what an operation did to its row.
      type: string
      enum: [created, updated, deleted, archived, unarchived]
    OperationResult:
      description: is a row as an operation left it. Replays leave these out.
      type: object
      required: [transactionId, outcome, row]
      properties:
        transactionId: {type: string, minLength: 1}
        outcome: {$ref: "#/components/schemas/OperationOutcome"}
        row: {type: object, x-go-type: json.RawMessage}
    GuardScope:
      description: says whether a guard covers one row or a sync group.
      type: string
      enum: [row, group]
    StaleNotification:
      description: reports a change behind a notify guard. Row scope has currentValues and group scope has group.
      type: object
      required: [object, scope, target, readAt, observedSyncId, writtenBy]
      properties:
        object: {type: string, pattern: ^stale_notification$}
        scope: {$ref: "#/components/schemas/GuardScope"}
        target: {$ref: "#/components/schemas/Target"}
        readAt: {type: integer, minimum: 0, maximum: 9007199254740991}
        observedSyncId: {type: integer, minimum: 0, maximum: 9007199254740991}
        writtenBy: {$ref: "#/components/schemas/Participant"}
        currentValues: {type: object, x-go-type: json.RawMessage}
        group: {type: string, pattern: '^[a-z][a-z0-9_]*:[\s\S]{1,}$'}
        propagation: {$ref: "#/components/schemas/Propagation", x-go-type-skip-optional-pointer: false}
        changed: {$ref: "#/components/schemas/ChangedRows", x-go-type-skip-optional-pointer: false}
    Target:
      description: is a row, or some of its fields.
      type: object
      required: [model, id]
      properties:
        model: {type: string}
        id: {type: string}
        field: {type: string}
        fields: {type: array, items: {type: string}}
        meta: {type: object, x-go-type: json.RawMessage}
    PropagationRoute:
      description: is how a row is related to a sync group.
      type: string
      enum: [self, parent, transitive]
    Propagation:
      description: is the path by which a change reached a sync group.
      type: object
      required: [via, through]
      properties:
        via: {$ref: "#/components/schemas/PropagationRoute"}
        through: {type: array, items: {type: string}}
    ChangedRows:
      description: sums up the changes in a sync group.
      type: object
      required: [count, sample, truncated]
      properties:
        count: {type: integer, minimum: 0, maximum: 9007199254740991}
        sample: {type: array, items: {$ref: "#/components/schemas/Target"}}
        truncated: {type: boolean}
    CommitPage:
      description: is one page of commit records. It is the last if nextCursor is empty.
      type: object
      required: [data, nextCursor]
      properties:
        data: {type: array, items: {$ref: "#/components/schemas/CommitRecord"}}
        nextCursor: {type: [string, "null"], minLength: 1, x-go-type-skip-optional-pointer: true}
    CommitRecord:
      description: is what the server keeps of a commit. Its guards are in reads from 0.58, and in readSet before.
      type: object
      required: [id, status, statusAt, createdAt, actor, authority, attempts, claims, operations, receipt]
      properties:
        id: {type: string, minLength: 1}
        status: {$ref: "#/components/schemas/CommitStatus"}
        statusAt: {type: string, format: date-time}
        createdAt: {type: string, format: date-time}
        lastSyncId: {type: integer, minimum: 0, maximum: 9007199254740991}
        correlationId: {type: string, minLength: 1, maxLength: 255}
        actor: {$ref: "#/components/schemas/Participant"}
        authority: {$ref: "#/components/schemas/Authority"}
        attempts: {type: array, minItems: 1, items: {$ref: "#/components/schemas/CommitAttempt"}}
        claims: {type: array, items: {$ref: "#/components/schemas/RecordedClaim"}}
        reads: {type: array, items: {$ref: "#/components/schemas/ReadGuard"}}
        readSet: {type: array, maxItems: 500, items: {$ref: "#/components/schemas/RecordedRead"}}
        operations: {type: array, items: {$ref: "#/components/schemas/RecordedOperation"}}
        receipt: {$ref: "#/components/schemas/RecordedReceipt"}
    AttemptTransport:
      description: is how a commit arrived.
      type: string
      enum: [http, websocket, internal]
    AttemptKind:
      description: says whether an attempt ran or was answered from the record.
      type: string
      enum: [execution, replay]
    CommitAttempt:
      description: is one arrival of a commit.
      type: object
      required: [id, observedAt, transport, kind]
      properties:
        id: {type: string, minLength: 1}
        observedAt: {type: string, format: date-time}
        transport: {$ref: "#/components/schemas/AttemptTransport"}
        kind: {$ref: "#/components/schemas/AttemptKind"}
    RecordedTarget:
      description: is the row or sync group that a recorded guard or claim covered.
      type: object
      required: [scope]
      properties:
        scope: {$ref: "#/components/schemas/GuardScope"}
        model: {type: string}
        id: {type: string}
        fields: {type: array, items: {type: string}}
        group: {type: string, pattern: '^[a-z][a-z0-9_]*:[\s\S]{1,}$'}
    RecordedClaim:
      description: is a claim that a commit was made under.
      type: object
      required: [id, target, fenceToken]
      properties:
        id: {type: string, minLength: 1}
        target: {$ref: "#/components/schemas/RecordedTarget"}
        fenceToken: {type: integer, minimum: 0, maximum: 9007199254740991}
    GuardLifetime:
      description: tells a read guard from a track.
      type: string
      enum: [commit, persisted]
    RecordedRead:
      description: is a guard as servers before 0.58 record it. Its watermark is the guard's readAt.
      type: object
      required: [target, watermark, lifetime, onStale]
      properties:
        target: {$ref: "#/components/schemas/RecordedTarget"}
        watermark: {type: integer, minimum: 0, maximum: 9007199254740991}
        lifetime: {$ref: "#/components/schemas/GuardLifetime"}
        onStale: {$ref: "#/components/schemas/OnStale"}
    RecordedOperation:
      description: is an operation without the values it wrote.
      type: object
      required: [action, model]
      properties:
        action: {type: string, x-go-type: CommitAction}
        model: {type: string}
        id: {type: [string, "null"], x-go-type-skip-optional-pointer: true}
        data: {$ref: "#/components/schemas/Redaction"}
        transactionId: {type: [string, "null"], x-go-type-skip-optional-pointer: true}
        claimId: {type: [string, "null"], minLength: 1, x-go-type-skip-optional-pointer: true}
        fenceToken: {type: [integer, "null"], x-go-type-skip-optional-pointer: false}
        readAt: {type: [integer, "null"], minimum: 0, maximum: 9007199254740991, x-go-type-skip-optional-pointer: false}
        onStale: {type: [string, "null"], x-go-type: OnStale, x-go-type-skip-optional-pointer: true}
    Redaction:
      description: stands where a record dropped the written values.
      type: object
      required: [retention]
      properties:
        retention: {type: string, pattern: ^redacted$}
    RecordedReceipt:
      description: is the result kept in a commit record.
      type: object
      required: [clientTxId, serverTxId]
      properties:
        clientTxId: {type: string, minLength: 1}
        serverTxId: {type: string}
        ops: {type: integer, minimum: 0, maximum: 9007199254740991}
        missingIds: {type: array, items: {type: string, minLength: 1}, x-go-name: MissingIDs}
        notifications: {type: array, items: {$ref: "#/components/schemas/StaleNotification"}}
        error: {$ref: "#/components/schemas/RecordedError", x-go-type-skip-optional-pointer: false}
    RecordedError:
      description: is why a commit was rejected.
      type: object
      required: [code, message]
      properties:
        code: {type: string, minLength: 1}
        message: {type: string}
        field: {type: string}
        request_id: {type: string}
        event_id: {type: string}
        requiredCapability: {$ref: "#/components/schemas/RequiredCapability", x-go-type-skip-optional-pointer: false}
        details: {type: object, x-go-type: json.RawMessage}

    # Claims
    ClaimStatus:
      description: is the stage a claim is in.
      type: string
      enum: [active, queued, committed, expired, canceled]
    Claim:
      description: is a lease on a row, or a place in line for one. It expires at a time in Unix milliseconds.
      type: object
      required: [id, actor, participantKind, expiresAt, target]
      properties:
        id: {type: string}
        actor: {type: string}
        participantKind: {$ref: "#/components/schemas/ParticipantKind"}
        onBehalfOfId: {type: [string, "null"], x-go-type-skip-optional-pointer: true}
        onBehalfOfKind: {type: [string, "null"], x-go-type: ParticipantKind, x-go-type-skip-optional-pointer: true}
        capabilityId: {type: [string, "null"], x-go-type-skip-optional-pointer: true}
        description: {type: string}
        status: {$ref: "#/components/schemas/ClaimStatus"}
        position: {type: integer, minimum: 0, maximum: 9007199254740991, x-go-type-skip-optional-pointer: false}
        expiresAt: {type: integer, minimum: -9007199254740991, maximum: 9007199254740991}
        fenceToken: {type: integer, minimum: -9007199254740991, maximum: 9007199254740991, x-go-type-skip-optional-pointer: false}
        target: {$ref: "#/components/schemas/Target"}
        field: {type: string}
        meta: {type: object, x-go-type: json.RawMessage}
    ClaimTarget:
      description: is what to claim. The row routes take model and id from the path.
      type: object
      properties:
        model: {type: string}
        id: {type: string}
        field: {type: string}
        fields: {type: array, items: {type: string}}
        meta: {type: object, x-go-type: json.RawMessage}
    ClaimRequest:
      description: asks for a lease. With queue it waits in line for a held row. Servers from 0.62 honour snapshot.
      type: object
      properties:
        claimId: {type: string}
        target: {$ref: "#/components/schemas/ClaimTarget"}
        description: {type: string}
        reason: {type: string}
        meta: {type: object, x-go-type: json.RawMessage}
        ttl: {type: string, pattern: '^(\d+(?:\.\d+)?)(ms|s|m|h)$', description: "is one number and one unit, such as 1500ms."}
        queue: {type: boolean}
        snapshot: {type: boolean}
    ClaimAcquire:
      description: is a granted lease (active, with claim) or a place in line (queued, with position and the holder).
      type: object
      required: [object, id, status]
      properties:
        object: {type: string, pattern: ^claim$}
        id: {type: string}
        status: {$ref: "#/components/schemas/ClaimStatus"}
        expiresAt: {type: integer, minimum: -9007199254740991, maximum: 9007199254740991}
        fenceToken: {type: integer, minimum: -9007199254740991, maximum: 9007199254740991, x-go-type-skip-optional-pointer: false}
        claim: {$ref: "#/components/schemas/Claim", x-go-type-skip-optional-pointer: false}
        snapshot: {$ref: "#/components/schemas/ClaimSnapshot", x-go-type-skip-optional-pointer: false}
        position: {type: integer, minimum: 0, maximum: 9007199254740991, x-go-type-skip-optional-pointer: false}
        heldBy: {type: string}
        heldByKind: {$ref: "#/components/schemas/ParticipantKind"}
        heldByClaimId: {type: string}
        heldByClaim: {$ref: "#/components/schemas/HeldClaim", x-go-type-skip-optional-pointer: false}
    ClaimSnapshot:
      description: is the row as it stood when its lease was granted.
      type: object
      required: [readAt]
      properties:
        data: {type: [object, "null"], x-go-type: json.RawMessage, x-go-type-skip-optional-pointer: true}
        readAt: {type: integer}
    ClaimState:
      description: is where one claim stands.
      type: object
      required: [object, id, status]
      properties:
        object: {type: string, pattern: ^claim$}
        id: {type: string}
        status: {$ref: "#/components/schemas/ClaimStatus"}
        position: {type: integer, minimum: 0, maximum: 9007199254740991, x-go-type-skip-optional-pointer: false}
        expiresAt: {type: integer, minimum: -9007199254740991, maximum: 9007199254740991}
        fenceToken: {type: integer, minimum: -9007199254740991, maximum: 9007199254740991, x-go-type-skip-optional-pointer: false}
    ClaimList:
      description: holds live claims.
      type: object
      required: [object, data, has_more, next_cursor]
      properties:
        object: {type: string, pattern: ^list$}
        data: {type: array, items: {$ref: "#/components/schemas/Claim"}}
        has_more: {type: boolean}
        next_cursor: {type: [string, "null"], x-go-type-skip-optional-pointer: true}
    HeartbeatRequest:
      description: renews a claim. Details replace the progress in its meta.
      type: object
      properties:
        claimId: {type: string}
        ttl: {type: string, pattern: '^(\d+(?:\.\d+)?)(ms|s|m|h)$', description: "is one number and one unit, such as 1500ms."}
        details: {type: object, x-go-type: json.RawMessage}
    HeartbeatStatus:
      description: is what a heartbeat found. Only a batch reports lost.
      type: string
      enum: [held, queued, lost]
    ClaimHeartbeat:
      description: answers the renewal of one claim.
      type: object
      required: [object, claimId, status]
      properties:
        object: {type: string, pattern: ^claim_heartbeat$}
        claimId: {type: string}
        status: {$ref: "#/components/schemas/HeartbeatStatus"}
        expiresAt: {type: integer, minimum: -9007199254740991, maximum: 9007199254740991}
        position: {type: integer, minimum: 0, maximum: 9007199254740991, x-go-type-skip-optional-pointer: false}
        queueDepth: {type: integer, minimum: 0, maximum: 9007199254740991}
    ClaimHeartbeatBatch:
      description: answers the renewal of all held leases.
      type: object
      required: [object, results]
      properties:
        object: {type: string, pattern: ^list$}
        results: {type: array, items: {$ref: "#/components/schemas/HeartbeatResult"}}
    HeartbeatResult:
      description: is the fate of one lease in a batch renewal.
      type: object
      required: [claimId, status]
      properties:
        claimId: {type: string}
        status: {$ref: "#/components/schemas/HeartbeatStatus"}
        expiresAt: {type: integer}
        position: {type: integer, x-go-type-skip-optional-pointer: false}
        queueDepth: {type: integer}
    ClaimRelease:
      description: says whether the caller had a claim to give up.
      type: object
      required: [object, released]
      properties:
        object: {type: string, pattern: ^claim_release$}
        released: {type: boolean}
    ReorderRequest:
      description: lists the waiters to put first.
      type: object
      properties:
        order: {type: array, items: {$ref: "#/components/schemas/Waiter"}}
    Waiter:
      description: names one place in a line.
      type: object
      required: [heldBy, claimId]
      properties:
        heldBy: {type: string}
        claimId: {type: string}
    ClaimReorder:
      description: says whether a line was rearranged.
      type: object
      required: [object, reordered]
      properties:
        object: {type: string, pattern: ^claim_reorder$}
        reordered: {type: boolean}

    # Log
    LogPage:
      description: is one page of the change log. An empty next_cursor leaves the previous one in force.
      type: object
      required: [object, data, has_more, next_cursor]
      properties:
        object: {type: string, pattern: ^list$}
        data: {type: array, items: {$ref: "#/components/schemas/LogEntry"}}
        has_more: {type: boolean}
        next_cursor: {type: [string, "null"], x-go-type-skip-optional-pointer: true}
    LogOp:
      description: is the kind of a logged change.
      type: string
      enum: [create, update, delete, archive, revive, visible, group_added, group_removed]
    LogEntry:
      description: is a row change (object log_event, members up to delta) or a claim change (object claim_event). Other kinds may appear.
      type: object
      required: [object, at]
      properties:
        object: {type: string}
        at: {type: string, format: date-time}
        actor: {type: [string, "null"], x-go-type-skip-optional-pointer: true}
        id: {type: integer}
        model: {type: string}
        op: {$ref: "#/components/schemas/LogOp"}
        recordId: {type: string}
        delta: {$ref: "#/components/schemas/Delta", x-go-type-skip-optional-pointer: false}
        seq: {type: integer, minimum: 0, maximum: 9007199254740991}
        claimId: {type: string}
        status: {$ref: "#/components/schemas/ClaimStatus"}
        target: {$ref: "#/components/schemas/Target", x-go-type-skip-optional-pointer: false}
        description: {type: string}
        participantKind: {$ref: "#/components/schemas/ParticipantKind"}
        onBehalfOfId: {type: [string, "null"], x-go-type-skip-optional-pointer: true}
        onBehalfOfKind: {type: [string, "null"], x-go-type: ParticipantKind, x-go-type-skip-optional-pointer: true}
        capabilityId: {type: [string, "null"], x-go-type-skip-optional-pointer: true}
        position: {type: integer, minimum: 0, maximum: 9007199254740991, x-go-type-skip-optional-pointer: false}
        expiresAt: {type: integer, minimum: -9007199254740991, maximum: 9007199254740991}
        fenceToken: {type: integer, minimum: -9007199254740991, maximum: 9007199254740991, x-go-type-skip-optional-pointer: false}
    DeltaAction:
      description: is the one-letter form of a LogOp.
      type: string
      enum: [I, U, D, A, V, C, G, S]
      x-enum-varnames: [Create, Update, Delete, Archive, Revive, Visible, GroupAdded, GroupRemoved]
    Delta:
      description: is the content of a change. Data is the row afterwards, null for a delete, and a string for group changes.
      type: object
      required: [id, actionType, modelName, modelId, data, createdAt]
      properties:
        id: {type: integer}
        actionType: {$ref: "#/components/schemas/DeltaAction"}
        modelName: {type: string, minLength: 1}
        modelId: {type: string, minLength: 1}
        data: {type: [object, string, "null"], x-go-type: json.RawMessage, x-go-type-skip-optional-pointer: true}
        previousData: {type: [object, string, "null"], x-go-type: json.RawMessage, x-go-type-skip-optional-pointer: true}
        createdAt: {type: string, format: date-time}
        actor: {anyOf: [{$ref: "#/components/schemas/Participant"}, {type: "null"}], x-go-type: Participant, x-go-type-skip-optional-pointer: false}
        onBehalfOf: {anyOf: [{$ref: "#/components/schemas/Participant"}, {type: "null"}], x-go-type: Participant, x-go-type-skip-optional-pointer: false}
        capabilityId: {type: [string, "null"], x-go-type-skip-optional-pointer: true}
        confirmationState: {type: [string, "null"], x-go-type-skip-optional-pointer: true}
        operation: {$ref: "#/components/schemas/DeltaOperation", x-go-type-skip-optional-pointer: false}
    DeltaOperation:
      description: is the text or counter edit behind a change, on servers from 0.67.
      type: object
      properties:
        id: {type: string}
        kind: {type: string}
        field: {type: string}
        epoch: {type: string}
        version: {type: integer}
    LogDelivery:
      description: counts recent changes, and those among them that belong to no sync group.
      type: object
      required: [window_seconds, recorded, unroutable]
      properties:
        object: {type: string, pattern: ^log_delivery$}
        window_seconds: {type: number}
        recorded: {type: integer}
        unroutable: {type: integer}
        sample: {anyOf: [{$ref: "#/components/schemas/UnroutableChange"}, {type: "null"}], x-go-type: UnroutableChange, x-go-type-skip-optional-pointer: false}
    UnroutableChange:
      description: is a change that reached no subscriber.
      type: object
      required: [model, id, at]
      properties:
        model: {type: string}
        id: {type: string}
        at: {type: string, format: date-time}

    # Schema
    Schema:
      description: is the set of models on a branch. It has no id, version or hash unless it is active.
      type: object
      required: [active, environment, project, models]
      properties:
        active: {type: boolean}
        environment: {type: string}
        project: {type: [string, "null"], x-go-type-skip-optional-pointer: true}
        models: {type: array, items: {$ref: "#/components/schemas/SchemaModel"}}
        schemaId: {type: string}
        version: {type: integer}
        hash: {type: string}
        pushedAt: {type: [string, "null"], format: date-time, x-go-type-skip-optional-pointer: true}
    SchemaModel:
      description: describes one model. Only servers before 0.58 send conflict.
      type: object
      required: [key, typename, hash]
      properties:
        key: {type: string}
        typename: {type: string}
        hash: {type: string}
        conflict: {anyOf: [{$ref: "#/components/schemas/ConflictPolicy"}, {type: "null"}], x-go-type: ConflictPolicy, x-go-type-skip-optional-pointer: false}
        fields: {type: object, additionalProperties: {$ref: "#/components/schemas/SchemaField"}}
        relations: {type: object, additionalProperties: {$ref: "#/components/schemas/SchemaRelation"}}
    ConflictPolicy:
      description: is a model's answer to conflicting writes, by kind of writer.
      type: object
      properties:
        user: {$ref: "#/components/schemas/OnStale"}
        agent: {$ref: "#/components/schemas/OnStale"}
        system: {$ref: "#/components/schemas/OnStale"}
    FieldType:
      description: is the kind of value in a field.
      type: string
      enum: [string, number, boolean, date, enum, json]
    FieldMerge:
      description: marks a field that takes edits in place of values, on servers from 0.67.
      type: string
      enum: [text, counter]
    SchemaField:
      description: describes one field of a model.
      type: object
      required: [type, isOptional, isIndexed]
      properties:
        type: {$ref: "#/components/schemas/FieldType"}
        isOptional: {type: boolean}
        isIndexed: {type: boolean}
        column: {type: string}
        enumValues: {type: array, items: {type: string}}
        enumNumbers:
          description: holds the values of a numeric enum. In JSON they stand among enumValues.
          x-go-json-ignore: true
          type: array
          items: {type: number, format: double}
        merge: {$ref: "#/components/schemas/FieldMerge"}
    RelationType:
      description: is the shape of a link between models.
      type: string
      enum: [belongsTo, hasMany, hasOne]
    SchemaRelation:
      description: links a model to another.
      type: object
      required: [type, target, foreignKey]
      properties:
        type: {$ref: "#/components/schemas/RelationType"}
        target: {type: string}
        foreignKey: {type: string}

    # Credentials
    SchemaOperation:
      description: is a verb granted on every deployed model.
      type: string
      enum: [read, create, update, delete]
    EphemeralKeyRequest:
      description: asks for an end user's key. Set exactly one of operations, activeSchemaOperations and controlPlaneOnly.
      type: object
      required: [user]
      properties:
        user: {$ref: "#/components/schemas/User"}
        organizationId: {type: string, minLength: 1}
        schemaProjectId: {type: string, minLength: 1}
        schemaOwnerOrgId: {type: string, minLength: 1}
        syncGroups: {type: array, items: {type: string, pattern: '^default$|^[a-z][a-z0-9_]*:[\s\S]{1,}$'}}
        operations: {type: array, minItems: 1, items: {type: string, pattern: '^[^.\s]+\.(read|create|update|delete)$'}}
        activeSchemaOperations: {type: array, minItems: 1, items: {$ref: "#/components/schemas/SchemaOperation"}}
        controlPlaneOnly: {type: boolean}
        ttlSeconds: {type: integer, minimum: 1, maximum: 9007199254740991}
        label: {type: string, minLength: 1}
    User:
      description: is an end user of the caller's product.
      type: object
      required: [id]
      properties:
        id: {type: string, minLength: 1}
        teamIds: {type: array, items: {type: string}, x-go-name: TeamIDs}
    EphemeralKey:
      description: is an end user's key. The token is shown only this once.
      type: object
      required: [id, token, expiresAt, organizationId, participantId, projectId, branchId, syncGroups, operations, deliveryPartition]
      properties:
        object: {type: string, pattern: ^ephemeral_key$}
        id: {type: string, minLength: 1}
        token: {type: string, minLength: 1, x-go-type: surewrite.Secret, x-go-type-import: {path: github.com/surewrite/surewrite}}
        expiresAt: {type: string, minLength: 1, format: date-time}
        organizationId: {type: string, minLength: 1}
        participantId: {type: string, minLength: 1}
        projectId: {type: [string, "null"], minLength: 1, x-go-type-skip-optional-pointer: true}
        branchId: {type: [string, "null"], minLength: 1, x-go-type-skip-optional-pointer: true}
        branchRoot: {type: boolean}
        syncGroups: {type: array, items: {type: string}}
        operations: {type: array, items: {type: string, pattern: '^[^.\s]+\.(read|create|update|delete)$'}}
        deliveryPartition: {anyOf: [{$ref: "#/components/schemas/DeliveryPartition"}, {type: "null"}], x-go-type: DeliveryPartition, x-go-type-skip-optional-pointer: false}
        controlPlaneOnly: {type: boolean}
    CapabilityRequest:
      description: asks for a restricted key. Servers from 0.58 honour onBehalfOf.
      type: object
      required: [participantKind, ttlSeconds]
      properties:
        participantKind: {$ref: "#/components/schemas/ParticipantKind"}
        participantId: {type: string, minLength: 1}
        organizationId: {type: string, minLength: 1}
        syncGroups: {type: array, items: {type: string, pattern: '^default$|^[a-z][a-z0-9_]*:[\s\S]{1,}$'}}
        operations: {type: array, items: {type: string, pattern: '^[^.\s]+\.(read|create|update|delete)$'}}
        ttlSeconds: {type: integer, minimum: 1, maximum: 9007199254740991}
        label: {type: string, minLength: 1}
        wideScope: {type: boolean}
        userMeta: {type: object, x-go-type: json.RawMessage}
        onBehalfOf: {$ref: "#/components/schemas/Delegation", x-go-type-skip-optional-pointer: false}
    Delegation:
      description: names the user that an agent acts for.
      type: object
      required: [user]
      properties:
        user: {$ref: "#/components/schemas/User"}
    Capability:
      description: is a restricted key. The token is shown only this once, and scope is what was really granted.
      type: object
      required: [capabilityId, token, expiresAt, organizationId, scope]
      properties:
        capabilityId: {type: string, minLength: 1}
        token: {type: string, minLength: 1, x-go-type: surewrite.Secret, x-go-type-import: {path: github.com/surewrite/surewrite}}
        expiresAt: {type: string, pattern: 'Z$', format: date-time}
        organizationId: {type: string, minLength: 1}
        branchRoot: {type: boolean}
        scope: {$ref: "#/components/schemas/Authority"}
        userMeta: {type: object, x-go-type: json.RawMessage}
    RotateRequest:
      description: sets how long the old key and the new one live.
      type: object
      properties:
        graceSeconds: {type: integer, minimum: 1, maximum: 9007199254740991, x-go-type-skip-optional-pointer: false}
        ttlSeconds: {type: integer, minimum: 1, maximum: 9007199254740991}
    RotatedCapability:
      description: is the key that replaces another. It may have no expiry.
      type: object
      required: [capabilityId, token, expiresAt, organizationId, scope, rotatedFrom]
      properties:
        capabilityId: {type: string, minLength: 1}
        token: {type: string, minLength: 1, x-go-type: surewrite.Secret, x-go-type-import: {path: github.com/surewrite/surewrite}}
        expiresAt: {type: [string, "null"], pattern: 'Z$', format: date-time, x-go-type-skip-optional-pointer: true}
        organizationId: {type: string, minLength: 1}
        branchRoot: {type: boolean}
        scope: {$ref: "#/components/schemas/Authority"}
        rotatedFrom: {$ref: "#/components/schemas/RetiredCapability"}
    RetiredCapability:
      description: is a replaced key and the end of its grace period.
      type: object
      required: [capabilityId, expiresAt]
      properties:
        capabilityId: {type: string, minLength: 1}
        expiresAt: {type: string, pattern: 'Z$', format: date-time}
    CapabilityRevocation:
      description: confirms that a key has ended.
      type: object
      required: [id, deleted, activeSessionsClosed]
      properties:
        id: {type: string, minLength: 1}
        deleted: {type: boolean}
        activeSessionsClosed: {type: integer, minimum: 0, maximum: 9007199254740991}

    # Branches
    BranchKind:
      description: is what a branch is for.
      type: string
      enum: [dev, preview, test, long_lived]
    BranchState:
      description: is the stage a branch is in.
      type: string
      enum: [provisioning, ready, failed, deleting, deleted]
    BranchOrigin:
      description: is where a branch's first rows come from.
      type: string
      enum: [empty, source_snapshot, coordinated_fork]
    BranchHosting:
      description: says whose database holds a branch.
      type: string
      enum: [customer, hosted]
    Branch:
      description: is a separate set of rows within a project.
      type: object
      required: [object, id, project_id, parent_branch_id, slug, name, kind, state, origin, root, created_at, expires_at, deleted_at]
      properties:
        object: {type: string, pattern: ^branch$}
        id: {type: string}
        project_id: {type: string}
        parent_branch_id: {type: [string, "null"], x-go-type-skip-optional-pointer: true}
        slug: {type: string, minLength: 1, maxLength: 40, pattern: '^[a-z0-9](?:[a-z0-9-]{0,38}[a-z0-9])?$'}
        name: {type: [string, "null"], x-go-type-skip-optional-pointer: true}
        kind: {$ref: "#/components/schemas/BranchKind"}
        state: {$ref: "#/components/schemas/BranchState"}
        origin: {$ref: "#/components/schemas/BranchOrigin"}
        root: {type: boolean}
        created_at: {type: string, format: date-time}
        expires_at: {type: [string, "null"], format: date-time, x-go-type-skip-optional-pointer: true}
        deleted_at: {type: [string, "null"], format: date-time, x-go-type-skip-optional-pointer: true}
    BranchPage:
      description: is one page of branches.
      type: object
      required: [object, data, has_more, next_cursor]
      properties:
        object: {type: string, pattern: ^list$}
        data: {type: array, items: {$ref: "#/components/schemas/Branch"}}
        has_more: {type: boolean}
        next_cursor: {type: [string, "null"], x-go-type-skip-optional-pointer: true}
    BranchRequest:
      description: asks for a new branch. Servers from 0.58 honour storage.
      type: object
      required: [slug]
      properties:
        slug: {type: string, minLength: 1, pattern: '^[a-z0-9](?:[a-z0-9-]{0,38}[a-z0-9])?$', maxLength: 40}
        name: {type: string, minLength: 1, maxLength: 200}
        parent_branch_id: {type: string}
        kind: {$ref: "#/components/schemas/BranchKind"}
        origin: {$ref: "#/components/schemas/BranchOrigin"}
        expires_at: {type: string, pattern: 'Z$', format: date-time}
        storage: {$ref: "#/components/schemas/BranchHosting"}
    BranchCredentialRequest:
      description: sets how long a branch key lives.
      type: object
      properties:
        ttl_hours: {type: integer, minimum: 1, maximum: 168}
    BranchCredential:
      description: is a key for one branch. It is shown only this once.
      type: object
      required: [object, branch_id, api_key, expires_at]
      properties:
        object: {type: string, pattern: ^branch_credential$}
        branch_id: {type: string}
        api_key: {type: string, x-go-type: surewrite.Secret, x-go-type-import: {path: github.com/surewrite/surewrite}}
        expires_at: {type: string, format: date-time}
    BranchStatus:
      description: says whether a branch can be used.
      type: object
      required: [object, branch, ready, schema, storage, data_source, blockers]
      properties:
        object: {type: string, pattern: ^branch_status$}
        branch: {$ref: "#/components/schemas/Branch"}
        ready: {type: boolean}
        schema: {$ref: "#/components/schemas/BranchSchema"}
        storage: {$ref: "#/components/schemas/BranchStorage"}
        data_source: {anyOf: [{$ref: "#/components/schemas/DataSource"}, {type: "null"}], x-go-type: DataSource, x-go-type-skip-optional-pointer: false}
        blockers: {type: array, items: {$ref: "#/components/schemas/BranchBlocker"}}
    SchemaCompatibility:
      description: is how a branch's schema compares with its parent's.
      type: string
      enum: [same, compatible, review, blocked, unknown]
    BranchSchema:
      description: sums up the schema on a branch.
      type: object
      required: [active, version, hash, parent_compatibility, changes, warnings, blockers]
      properties:
        active: {type: boolean}
        version: {type: [integer, "null"], minimum: -9007199254740991, maximum: 9007199254740991, x-go-type-skip-optional-pointer: true}
        hash: {type: [string, "null"], x-go-type-skip-optional-pointer: true}
        parent_compatibility: {$ref: "#/components/schemas/SchemaCompatibility"}
        changes: {type: integer, minimum: 0, maximum: 9007199254740991}
        warnings: {type: integer, minimum: 0, maximum: 9007199254740991}
        blockers: {type: integer, minimum: 0, maximum: 9007199254740991}
    StorageKind:
      description: is the sort of store behind a branch.
      type: string
      enum: [unbound, customer, internal, blocked]
    SourceTransport:
      description: is how Ablo reaches a customer's database.
      type: string
      enum: [direct, endpoint]
    SourceStatus:
      description: says whether a customer's database passed its checks.
      type: string
      enum: [unverified, active, rejected]
    BranchStorage:
      description: is the store behind a branch. Which other members are set depends on kind.
      type: object
      required: [kind]
      properties:
        kind: {$ref: "#/components/schemas/StorageKind"}
        transport: {$ref: "#/components/schemas/SourceTransport"}
        status: {$ref: "#/components/schemas/SourceStatus"}
        implementation: {type: string}
        reason: {type: string}
    DataSource:
      description: is the health of a customer's database connection.
      type: object
      required: [connection, status, host, database, cursor, event_lag, retry_count, last_success_at, last_error]
      properties:
        connection: {$ref: "#/components/schemas/SourceTransport"}
        status: {$ref: "#/components/schemas/SourceStatus"}
        host: {type: [string, "null"], x-go-type-skip-optional-pointer: true}
        database: {type: [string, "null"], x-go-type-skip-optional-pointer: true}
        cursor: {type: [string, "null"], x-go-type-skip-optional-pointer: true}
        event_lag: {type: integer, minimum: 0, maximum: 9007199254740991}
        retry_count: {type: integer, minimum: 0, maximum: 9007199254740991}
        last_success_at: {type: [string, "null"], format: date-time, x-go-type-skip-optional-pointer: true}
        last_error: {type: [string, "null"], x-go-type-skip-optional-pointer: true}
    BranchBlocker:
      description: is one reason a branch is not ready, with its remedy.
      type: object
      required: [code, problem, fix]
      properties:
        code: {type: string}
        problem: {type: string}
        fix: {type: string}

    # Webhooks
    WebhookStatus:
      description: says whether an endpoint gets deliveries.
      type: string
      enum: [enabled, disabled]
    WebhookEndpointRequest:
      description: asks for changes to be sent to a URL. Its enabledEvents are model names, and default to all.
      type: object
      required: [url]
      properties:
        url: {type: string}
        enabledEvents: {type: array, items: {type: string}, x-go-name: Models}
        description: {type: string}
    WebhookEndpoint:
      description: is a URL that changes are sent to. It has a secret only in the reply that made that secret.
      type: object
      required: [object, id, url, environment, status, enabled_events, retry_count, created_at]
      properties:
        object: {type: string, pattern: ^webhook_endpoint$}
        id: {type: string}
        url: {type: string}
        environment: {type: string}
        status: {$ref: "#/components/schemas/WebhookStatus"}
        enabled_events: {type: array, items: {type: string}, x-go-name: Models}
        retry_count: {type: integer}
        created_at: {type: string, format: date-time}
        description: {type: [string, "null"], x-go-type-skip-optional-pointer: true}
        secret: {type: string, x-go-type: surewrite.Secret, x-go-type-import: {path: github.com/surewrite/surewrite}}
        secret_last4: {type: [string, "null"], x-go-type-skip-optional-pointer: true}
        disabled_reason: {type: [string, "null"], x-go-type-skip-optional-pointer: true}
        cursor: {type: [string, "null"], x-go-type-skip-optional-pointer: true}
        last_success_at: {type: [string, "null"], format: date-time, x-go-type-skip-optional-pointer: true}
        last_error: {type: [string, "null"], x-go-type-skip-optional-pointer: true}
    WebhookEndpointList:
      description: is all the webhook endpoints of a branch.
      type: object
      required: [data]
      properties:
        data: {type: array, items: {$ref: "#/components/schemas/WebhookEndpoint"}}
