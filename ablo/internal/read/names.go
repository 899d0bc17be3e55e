package read

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Names tells which spellings name one model: a reply may use the key or
// the typename, in any case. It reads the schema when it meets a new name.
type Names struct {
	// Pipe reads the schema.
	Pipe *pipeline.Pipeline

	mu     sync.Mutex
	models []api.SchemaModel
	absent map[string]failedLookup
}

// failedLookup is a read of the schema that did not find a name.
type failedLookup struct {
	at     time.Time
	denied error // set if the key may not read the schema
}

// absentNameLife is how long a name that the schema lacks is not looked up again. A push may add it.
const absentNameLife = time.Minute

// Same is Compare that takes names for different where the key may not read the schema.
func (n *Names) Same(ctx context.Context, a, b string) (bool, error) {
	same, err := n.Compare(ctx, a, b)
	if refusal.NoAccess(err) {
		return false, nil
	}
	return same, err
}

// Compare reports whether two names are of one model.
func (n *Names) Compare(ctx context.Context, a, b string) (bool, error) {
	if strings.EqualFold(a, b) {
		return true, nil
	}
	keyA, err := n.modelKey(ctx, a)
	if err != nil {
		return false, err
	}
	keyB, err := n.modelKey(ctx, b)
	return err == nil && keyA == keyB, err
}

// modelKey returns the key of the model with this name, or the name if there is none.
func (n *Names) modelKey(ctx context.Context, name string) (string, error) {
	if key, settled, err := n.find(name); settled {
		return key, err
	}
	schema, err := Schema(ctx, n.Pipe, &pipeline.Options{})
	if err != nil && !refusal.NoAccess(err) {
		return "", err
	}
	return n.learn(schema.Models, name, err), err
}

// Fields returns a model's fields, or none if the schema does not list them or this key may not read it.
func (n *Names) Fields(ctx context.Context, model string) (map[string]api.SchemaField, error) {
	key, err := n.modelKey(ctx, model)
	if err != nil && !refusal.NoAccess(err) {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if i := slices.IndexFunc(n.models, func(m api.SchemaModel) bool { return m.Key == key }); i >= 0 {
		return n.models[i].Fields, nil
	}
	return nil, nil
}

func (n *Names) find(name string) (key string, settled bool, denied error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if key, found := keyIn(n.models, name); found {
		return key, true, nil
	}
	last := n.absent[name]
	return name, time.Since(last.at) < absentNameLife, last.denied
}

func (n *Names) learn(models []api.SchemaModel, name string, denied error) (key string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if models != nil {
		n.models = models
	}
	key, found := keyIn(n.models, name)
	if !found {
		if n.absent == nil {
			n.absent = map[string]failedLookup{}
		}
		n.absent[name] = failedLookup{time.Now(), denied}
	}
	return key
}

// keyIn prefers a key to another model's typename.
func keyIn(models []api.SchemaModel, name string) (key string, found bool) {
	i := slices.IndexFunc(models, func(m api.SchemaModel) bool { return strings.EqualFold(name, m.Key) })
	if i < 0 {
		i = slices.IndexFunc(models, func(m api.SchemaModel) bool { return strings.EqualFold(name, m.Typename) })
	}
	if i < 0 {
		return name, false
	}
	return models[i].Key, true
}

// Differ reports whether the schema shows two names to be of two models. In doubt they are not.
func (n *Names) Differ(ctx context.Context, a, b string) bool {
	if same, err := n.Same(ctx, a, b); same || err != nil {
		return false
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	_, hasA := keyIn(n.models, a)
	_, hasB := keyIn(n.models, b)
	return hasA && hasB
}

// Schema reads the schema that is deployed on the key's branch.
func Schema(ctx context.Context, pipe *pipeline.Pipeline, o *pipeline.Options) (api.Schema, error) {
	req := pipeline.Built(api.NewGetSchemaRequest(pipe.Server()))
	schema, _, err := pipeline.Fetch(ctx, pipe, req, o, func(s *api.Schema) bool { return s.Models != nil })
	return schema, err
}
