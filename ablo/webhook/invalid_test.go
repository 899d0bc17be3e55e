package webhook_test

import (
	"errors"
	"testing"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/webhook"
)

func TestRefusedSetupMatchesErrInvalid(t *testing.T) {
	_, noSecret := webhook.NewHandler(nil, webhook.Each())
	_, badSecret := webhook.Verify(nil, nil, "sk_1")
	_, noFunc := webhook.NewHandler([]string{secret}, nil)
	_, noRoom := webhook.NewHandler([]string{secret}, webhook.Each(), webhook.WithMaxBodyBytes(0))
	for i, err := range []error{noSecret, badSecret, noFunc, noRoom} {
		if !errors.Is(err, ablo.ErrInvalid) {
			t.Errorf("case %d: got %v", i, err)
		}
	}
}
