package ablo

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
)

type (
	// Schema is what is deployed on a branch: Models, and if it is Active, its SchemaID, Version and Hash.
	Schema = api.Schema
	// SchemaModel is one model: Key, Typename, Hash, Fields and Relations.
	SchemaModel = api.SchemaModel
	// SchemaField is one field: Type, IsOptional, IsIndexed, EnumValues and Merge.
	SchemaField = api.SchemaField
	// SchemaRelation links a model to another: Type, Target and ForeignKey.
	SchemaRelation = api.SchemaRelation
)

// Schema reads the schema deployed on the key's branch. If none was pushed, Active is false.
func (c *Client) Schema(ctx context.Context, opts ...CallOption) (Schema, error) {
	o := collect(opts)
	schema, _, err := fetch(ctx, c, built(api.NewGetSchemaRequest(c.pipe.Server())), &o, func(s *Schema) bool { return s.Models != nil })
	return schema, err
}

// modelNames tells which spellings name one model: a reply may use the key or
// the typename, in any case. It reads the schema when it meets a new name.
type modelNames struct {
	mu     sync.Mutex
	models []SchemaModel
	// absent holds when each name was last looked for in vain.
	absent map[string]time.Time
}

// absentNameLife is how long a name that the schema lacks is not looked up again. A push may add it.
const absentNameLife = time.Minute

// sameModel reports whether two names are of one model. For a key that may not
// read the schema, they are only if they differ by case alone.
func (c *Client) sameModel(ctx context.Context, a, b string) (bool, error) {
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
	if key, settled := c.names.find(name); settled {
		return key, nil
	}
	schema, err := c.Schema(ctx)
	if err != nil && !isRefused(err) {
		return "", err
	}
	return c.names.learn(schema.Models, name), nil
}

func (n *modelNames) find(name string) (key string, settled bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if key, found := keyIn(n.models, name); found {
		return key, true
	}
	return name, time.Since(n.absent[name]) < absentNameLife
}

func (n *modelNames) learn(models []SchemaModel, name string) (key string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if models != nil {
		n.models = models
	}
	key, found := keyIn(n.models, name)
	if !found {
		if n.absent == nil {
			n.absent = map[string]time.Time{}
		}
		n.absent[name] = time.Now()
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
