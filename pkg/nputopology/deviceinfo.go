package nputopology

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
	"github.com/super-scheduling/super-scheduling/internal/informer"
)

// A newer device plugin lists a node's free chips in the ConfigMap of this prefix and the node's name.
const (
	deviceInfoPrefix = "mindx-dl-deviceinfo-"
	deviceInfoKey    = "DeviceInfoCfg"
	// offlineSuffix follows the resource's name in the key of the chips whose network is unhealthy, there and in annotations.
	offlineSuffix = "-NetworkUnhealthy"
)

func (s *servers) watchDeviceInfo(ctx context.Context, namespace string) error {
	client := s.handle.ClientSet()
	needs := []preflight.Permission{{Verb: "list", Resource: "configmaps", Namespace: namespace}, {Verb: "watch", Resource: "configmaps", Namespace: namespace}}
	if err := preflight.CheckWith(ctx, client, needs...); err != nil {
		return fmt.Errorf("%w; or set args.deviceInfoNamespace to \"\"", err)
	}
	configMaps := coreinformers.NewConfigMapInformer(client, namespace, 0, cache.Indexers{})
	err := configMaps.SetTransform(func(object any) (any, error) {
		if c, ok := object.(*corev1.ConfigMap); ok && !strings.HasPrefix(c.Name, deviceInfoPrefix) {
			c.Data, c.BinaryData, c.Annotations, c.ManagedFields = nil, nil, nil, nil
		}
		return object, nil
	})
	if err != nil {
		return err
	}
	s.deviceInfo, err = informer.Handle(configMaps, s.deviceInfoChanged)
	if err == nil {
		go configMaps.RunWithContext(ctx)
	}
	return err
}

func (s *servers) deviceInfoChanged(before, after *corev1.ConfigMap) {
	node, ok := strings.CutPrefix(informer.Latest(before, after).Name, deviceInfoPrefix)
	if !ok {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	old, had := s.published[node]
	delete(s.published, node)
	if after != nil {
		if l, lists := readDeviceInfo(after, s.resource); lists {
			s.published[node] = l
		}
	}
	// The ConfigMap also has a time, which changes for no reason of ours.
	if l, has := s.published[node]; has != had || l.chips&^old.chips != 0 || old.offline&^l.offline != 0 || (l.err == nil) != (old.err == nil) {
		s.activator.AddAfter(struct{}{}, 100*time.Millisecond)
	}
}

// readDeviceInfo returns false for a ConfigMap that is about other resources.
func readDeviceInfo(c *corev1.ConfigMap, resource corev1.ResourceName) (l listing, lists bool) {
	var content struct {
		DeviceInfo struct {
			DeviceList map[corev1.ResourceName]string
		}
	}
	if json.Unmarshal([]byte(strings.TrimPrefix(c.Data[deviceInfoKey], "\ufeff")), &content) != nil {
		return listing{err: fmt.Errorf("ConfigMap %s has no JSON with DeviceInfo.DeviceList under %s", c.Name, deviceInfoKey)}, true
	}
	text, lists := content.DeviceInfo.DeviceList[resource]
	list, listErr := parseChips(text)
	offline, offlineErr := parseChips(content.DeviceInfo.DeviceList[resource+offlineSuffix])
	if err := cmp.Or(listErr, offlineErr); err != nil {
		return listing{err: fmt.Errorf("ConfigMap %s has a malformed list of chips: %w", c.Name, err)}, true
	}
	return listing{chipList: list, offline: offline.chips}, lists
}
