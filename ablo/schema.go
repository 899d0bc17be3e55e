package ablo

import (
	"context"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/read"
)

type (
	// Schema is what is deployed on a branch: Models, and if it is Active, its SchemaID, Version and Hash.
	Schema = api.Schema
	// SchemaModel is one model: Key, Typename, Hash, Fields and Relations.
	SchemaModel = api.SchemaModel
	// SchemaField is one field: Type, IsOptional, IsIndexed, EnumValues, EnumNumbers and Merge.
	SchemaField = api.SchemaField
	// SchemaRelation links a model to another: Type, Target and ForeignKey.
	SchemaRelation = api.SchemaRelation
)

// Schema reads the schema deployed on the key's branch. If none was pushed, Active is false.
func (c *Client) Schema(ctx context.Context, opts ...CallOption) (Schema, error) {
	o := collect(opts)
	return read.Schema(ctx, c.pipe, &o.Options)
}
