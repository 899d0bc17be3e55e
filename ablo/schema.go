package ablo

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
)

// modelNames tells which spellings name one model: a reply may use the key or
// the typename, in any case. It reads the schema when it meets a new name.
type modelNames struct {
	mu     sync.Mutex
	models []SchemaModel
	absent map[string]vainLookup
}

// vainLookup is a look at the schema that did not find a name.
type vainLookup struct {
	at      time.Time
	refusal error // set if the key may not read the schema
}

// absentNameLife is how long a name that the schema lacks is not looked up again. A push may add it.
const absentNameLife = time.Minute

// sameModel is compareModels that takes names for different where the key may not read the schema.
func (c *Client) sameModel(ctx context.Context, a, b string) (bool, error) {
	same, err := c.compareModels(ctx, a, b)
	if isRefused(err) {
		return false, nil
	}
	return same, err
}

// compareModels reports whether two names are of one model.
func (c *Client) compareModels(ctx context.Context, a, b string) (bool, error) {
	if strings.EqualFold(a, b) {
		return true, nil
	}
	keyA, err := c.modelKey(ctx, a)
	if err != nil {
		return false, err
	}
	keyB, err := c.modelKey(ctx, b)
	return err == nil && keyA == keyB, err
}

// modelKey returns the key of the model with this name, or the name if there is none.
func (c *Client) modelKey(ctx context.Context, name string) (string, error) {
	if key, settled, err := c.names.find(name); settled {
		return key, err
	}
	schema, err := c.Schema(ctx)
	if err != nil && !isRefused(err) {
		return "", err
	}
	return c.names.learn(schema.Models, name, err), err
}

// declaredFields returns a model's fields, or none if the schema does not list them or this key may not read it.
func (c *Client) declaredFields(ctx context.Context, model string) (map[string]SchemaField, error) {
	key, err := c.modelKey(ctx, model)
	if err != nil && !isRefused(err) {
		return nil, err
	}
	c.names.mu.Lock()
	defer c.names.mu.Unlock()
	if i := slices.IndexFunc(c.names.models, func(m SchemaModel) bool { return m.Key == key }); i >= 0 {
		return c.names.models[i].Fields, nil
	}
	return nil, nil
}

func (n *modelNames) find(name string) (key string, settled bool, refusal error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if key, found := keyIn(n.models, name); found {
		return key, true, nil
	}
	last := n.absent[name]
	return name, time.Since(last.at) < absentNameLife, last.refusal
}

func (n *modelNames) learn(models []SchemaModel, name string, refusal error) (key string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if models != nil {
		n.models = models
	}
	key, found := keyIn(n.models, name)
	if !found {
		if n.absent == nil {
			n.absent = map[string]vainLookup{}
		}
		n.absent[name] = vainLookup{time.Now(), refusal}
	}
	return key
}

// keyIn prefers a key to another model's typename.
func keyIn(models []SchemaModel, name string) (key string, found bool) {
	i := slices.IndexFunc(models, func(m SchemaModel) bool { return strings.EqualFold(name, m.Key) })
	if i < 0 {
		i = slices.IndexFunc(models, func(m SchemaModel) bool { return strings.EqualFold(name, m.Typename) })
	}
	if i < 0 {
		return name, false
	}
	return models[i].Key, true
}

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
	schema, _, err := fetch(ctx, c.pipe, built(api.NewGetSchemaRequest(c.pipe.Server())), &o.Options, func(s *Schema) bool { return s.Models != nil })
	return schema, err
}
