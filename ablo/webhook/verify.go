package webhook

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// The ways in which a delivery is refused, for [errors.Is]. No error quotes a secret.
var (
	// ErrSecret is a fault in your setup: there is no secret, or one is malformed. It also matches [ablo.ErrInvalid].
	ErrSecret = pipeline.Invalid(errors.New("webhook: unusable secret"))
	// ErrMethod means that the request was not a POST.
	ErrMethod = errors.New("webhook: the method is not POST")
	// ErrTooLarge means that the body is over the handler's limit.
	ErrTooLarge = errors.New("webhook: the body is too large")
	// ErrHeaders means that a signature header is missing or malformed.
	ErrHeaders = errors.New("webhook: bad signature headers")
	// ErrTimestamp means that the delivery is dated over 5 minutes from now.
	ErrTimestamp = errors.New("webhook: the timestamp is over 5 minutes from now")
	// ErrSignature means that none of the secrets signed this body.
	ErrSignature = errors.New("webhook: the signature does not match")
	// ErrBody means that the body could not be read, or is signed but is no batch of events.
	ErrBody = errors.New("webhook: unreadable body")
)

const secretPrefix = "whsec_"

// Verify checks a delivery against the secrets, as [NewHandler] takes them, and
// returns its changes in order, each once. body is the request's exact bytes:
// limit its size as you read it. Answer 2xx only when all changes are stored.
func Verify(header http.Header, body []byte, secrets ...string) ([]ablo.Change, error) {
	keys, err := parseSecrets(secrets)
	if err != nil {
		return nil, err
	}
	return keys.open(header, body)
}

// Sign returns the headers of a delivery of body that has the given message id
// and is sent at the given time. It is for tests of a receiver.
func Sign(secret, id string, at time.Time, body []byte) (http.Header, error) {
	keys, err := parseSecrets([]string{secret})
	if err != nil {
		return nil, err
	}
	signature, err := keys[0].Sign(id, at, body)
	if err != nil {
		return nil, fmt.Errorf("webhook: sign: %w", err)
	}
	header := http.Header{"Content-Type": {"application/json"}}
	header.Set(standard.HeaderWebhookID, id)
	header.Set(standard.HeaderWebhookTimestamp, strconv.FormatInt(at.Unix(), 10))
	header.Set(standard.HeaderWebhookSignature, signature)
	return header, nil
}

// keyring holds at least one key.
type keyring []*standard.Webhook

func parseSecrets(secrets []string) (keyring, error) {
	var keys keyring
	for i, secret := range secrets {
		secret = strings.TrimSpace(secret)
		if secret == "" {
			continue
		}
		// The library would take any base64 for a key, and then refuse every delivery.
		if !strings.HasPrefix(secret, secretPrefix) {
			return nil, fmt.Errorf("%w: secret %d does not start with %s: give the endpoint's Secret.Reveal(), without quotes, and not an API key", ErrSecret, i+1, secretPrefix)
		}
		key, err := standard.NewWebhook(secret)
		if err != nil {
			return nil, fmt.Errorf("%w: secret %d is not %s and then base64: it may be cut short", ErrSecret, i+1, secretPrefix)
		}
		keys = append(keys, key)
	}
	if keys == nil {
		return nil, fmt.Errorf("%w: none was given, or all are empty: check that the environment variable is set", ErrSecret)
	}
	return keys, nil
}

func (keys keyring) open(header http.Header, body []byte) ([]ablo.Change, error) {
	for _, key := range keys {
		switch err := key.Verify(body, header); {
		case err == nil:
			return decodeBatch(body)
		case errors.Is(err, standard.ErrRequiredHeaders):
			return nil, fmt.Errorf("%w: webhook-id, webhook-timestamp and webhook-signature are all needed: check that proxies pass them on, and copy them with Header.Set", ErrHeaders)
		case errors.Is(err, standard.ErrInvalidHeaders):
			return nil, fmt.Errorf("%w: webhook-timestamp is not a number of seconds", ErrHeaders)
		case errors.Is(err, standard.ErrMessageTooOld):
			return nil, fmt.Errorf("%w: the delivery is a replay, or the receiver's clock is ahead", ErrTimestamp)
		case errors.Is(err, standard.ErrMessageTooNew):
			return nil, fmt.Errorf("%w: the receiver's clock is behind", ErrTimestamp)
		}
	}
	if len(body) == 0 {
		return nil, fmt.Errorf("%w: the body is empty: middleware may have read it first", ErrSignature)
	}
	return nil, fmt.Errorf("%w: the secret was rolled or is another endpoint's, or the body was changed on the way, as by parsing and encoding it", ErrSignature)
}
