package campaign

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/surewrite/surewrite/postwind"
	"github.com/surewrite/surewrite/postwind/postwindtest"
)

const pathRevoke = "Postwind APIKeys.Revoke"

// post makes a Postwind call in a project named after the operation, where effects counts what it did.
func (w *worker) post(o *op, send func(context.Context, ...postwind.WriteOption) error, effects func() int) {
	noResend, mayBeDuplicate := o.luck.percent(15), false
	w.resuming(o, func(ctx context.Context, earlier *postwind.UnknownOutcomeError) error {
		var response postwind.Response
		opts := []postwind.WriteOption{postwind.Capture(&response)}
		if noResend {
			opts = append(opts, postwind.NoResend())
		}
		if earlier != nil {
			opts = append(opts, postwind.Resume(earlier))
		}
		err := send(ctx, opts...)
		mayBeDuplicate = mayBeDuplicate || response.MayBeDuplicate
		return err
	})
	o.audit = func() { o.compare(effects(), mayBeDuplicate && !noResend) }
}

func (o *op) lists() int { return len(o.postwind.Lists(o.name)) }

func (w *worker) createList(path string) {
	o := w.begin(path)
	w.post(o, func(ctx context.Context, opts ...postwind.WriteOption) error {
		return errorOf(w.process.mail.Lists.Create(ctx, o.name, postwind.NewList{Name: "News"}, opts...))
	}, o.lists)
	o.forbidSilentTwin(o.lists)
}

// forbidSilentTwin adds to the audit that a call which gave nil left one resource, whatever it flagged.
func (o *op) forbidSilentTwin(effects func() int) {
	audit := o.audit
	o.audit = func() {
		if n := effects(); n > 1 && o.err == nil {
			o.failf("doubled write (%d times, and the call gave nil)", n)
			return
		}
		audit()
	}
}

func (w *worker) callRoute(path string) {
	o := w.begin(path)
	w.post(o, func(ctx context.Context, opts ...postwind.WriteOption) error {
		return w.process.mail.Call(ctx, http.MethodPost, postwind.Path("projects", o.name, "lists"), postwind.NewList{Name: "News"}, new(postwind.List), opts...)
	}, o.lists)
}

// launch allows no duplicate at all, flagged or not.
func (w *worker) launch(path string) {
	o := w.begin(path)
	launches := func() int { return w.postwind.Launches(o.name, "c1") }
	raw := o.luck.percent(25)
	w.post(o, func(ctx context.Context, opts ...postwind.WriteOption) error {
		opts = append(opts, postwind.LaunchSettleTime(w.ticks(settleTime)))
		if raw {
			return w.process.mail.Call(ctx, http.MethodPost, postwind.Path("projects", o.name, "campaigns", "c1", "launch"), nil, nil, opts...)
		}
		return errorOf(w.process.mail.Campaigns.Launch(ctx, o.name, "c1", opts...))
	}, launches)
	o.audit = func() { o.compare(launches(), false) }
}

func (w *worker) verify(path string) {
	o := w.begin(path)
	w.post(o, func(ctx context.Context, opts ...postwind.WriteOption) error {
		return errorOf(w.process.mail.Domains.Verify(ctx, o.name, "d1", opts...))
	}, func() int { return w.postwind.Verifications(o.name, "d1") })
}

// createAPIKey counts the keys that the call left working, and then revokes the one that it got.
func (w *worker) createAPIKey(path string) {
	o := w.begin(path)
	var key postwind.APIKey
	revoked := func() bool {
		return slices.ContainsFunc(w.postwind.APIKeys(o.name), func(k postwindtest.IssuedKey) bool { return k.ID == key.ID && k.Revoked })
	}
	w.post(o, func(ctx context.Context, opts ...postwind.WriteOption) (err error) {
		key, err = w.process.mail.APIKeys.Create(ctx, o.name, postwind.NewAPIKey{Name: "Deploy"}, opts...)
		return err
	}, func() (n int) {
		for _, k := range w.postwind.APIKeys(o.name) {
			// A lost key whose revocation went unanswered may be revoked after all.
			if lost, ok := errors.AsType[*postwind.LostSecretError](o.err); !k.Revoked || k.ID == key.ID || ok && k.ID == lost.ID {
				n++
			}
		}
		return n
	})
	o.forbidSilentTwin(func() int {
		return len(slices.DeleteFunc(w.postwind.APIKeys(o.name), func(k postwindtest.IssuedKey) bool { return k.Revoked && k.ID != key.ID }))
	})
	if o.outcome != applied {
		return
	}
	if key.Key.Reveal() == "" || revoked() {
		o.failf("lost write (the API key does not work)")
	}
	w.post(w.begin(pathRevoke), func(ctx context.Context, opts ...postwind.WriteOption) error {
		return w.process.mail.APIKeys.Revoke(ctx, o.name, key.ID, opts...)
	}, func() int {
		if revoked() {
			return 1
		}
		return 0
	})
}

// reconcile allows no duplicate at all.
func (w *worker) reconcile(path string) {
	o := w.begin(path)
	run := func(ctx context.Context, p *process, opts ...postwind.ReconcileOption) error {
		return errorOf(postwind.Reconcile(ctx,
			func(ctx context.Context, key string) (postwind.List, error) {
				return p.mail.Lists.Create(ctx, o.name, postwind.NewList{Name: "News"}, postwind.IdempotencyKey(key), postwind.NoResend())
			},
			func(ctx context.Context) (postwind.List, bool, error) {
				for list, err := range p.mail.Lists.All(ctx, o.name) {
					return list, err == nil, err
				}
				return postwind.List{}, false, nil
			},
			append(opts, postwind.SettleTime(w.ticks(settleTime)))...))
	}
	if o.luck.percent(50) {
		w.restarting(o, nil, func(ctx context.Context, p *process) error {
			return run(ctx, p, postwind.BusinessKey(postwind.Key("list", o.name)), postwind.FirstRun(o.calls == 1))
		})
	} else {
		_ = o.attempt(nil, func(ctx context.Context) error { return run(ctx, w.process) })
	}
	o.audit = func() { o.compare(o.lists(), false) }
}
