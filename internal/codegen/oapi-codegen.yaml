package: api
generate: {models: true, client: true}
output-options:
  name-normalizer: ToCamelCaseWithInitialisms
  prefer-skip-optional-pointer: true
  prefer-skip-optional-pointer-with-omitzero: true
  type-mapping: {integer: {default: {type: int64}}, number: {default: {type: float64}}}
  user-templates:
    client-with-responses.tmpl: "// ClientWithResponses is not generated.\n"
    client.tmpl: internal/codegen/client.tmpl
compatibility: {always-prefix-enum-values: true}
