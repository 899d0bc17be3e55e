package ablo

import (
	"errors"
	"fmt"

	"github.com/surewrite/surewrite/ablo/internal/rowjson"
)

// RowError reports a stored row that does not fit the model's Go type. A call
// that reads many rows gives one for each such row, and the others all the same.
type RowError struct {
	Model, ID string
	// Field is the path to the value at fault, such as "items[2].price". It is empty if no one value is.
	Field string
	// Err is the decoder's error.
	Err error
}

// Error names the row and the field.
func (e *RowError) Error() string {
	if e.Field == "" {
		return fmt.Sprintf("ablo: %s %q does not fit its Go type: %v", e.Model, e.ID, e.Err)
	}
	return fmt.Sprintf("ablo: field %.200q of %s %q does not fit its Go type: %v", e.Field, e.Model, e.ID, e.Err)
}

// Unwrap returns Err.
func (e *RowError) Unwrap() error { return e.Err }

// misfit names the row in an error of rowjson.Decode.
func misfit(model, id string, err error) *RowError {
	if inField, ok := errors.AsType[*rowjson.FieldError](err); ok {
		return &RowError{Model: model, ID: id, Field: inField.Field, Err: inField.Err}
	}
	return &RowError{Model: model, ID: id, Err: err}
}
