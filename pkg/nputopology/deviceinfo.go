package nputopology

import (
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

// Newer device plugins list a node's free chips in a ConfigMap named deviceInfoPrefix plus the node's name.
const (
	deviceInfoPrefix = "mindx-dl-deviceinfo-"
	deviceInfoKey    = "DeviceInfoCfg"
	// offlineSuffix follows the resource name in the key that lists chips with an unhealthy network, in ConfigMaps and node annotations.
	offlineSuffix = "-NetworkUnhealthy"
)

func (c *chipCache) watchDeviceInfo(ctx context.Context) error {
	client, namespace := c.handle.ClientSet(), c.namespace
	needs := []preflight.Permission{{Verb: "list", Resource: "configmaps", Namespace: namespace}, {Verb: "watch", Resource: "configmaps", Namespace: namespace}}
	if err := preflight.CheckWith(ctx, client, needs...); err != nil {
		return fmt.Errorf("%w; or set args.deviceInfoNamespace to \"\"", err)
	}
	configMaps := coreinformers.NewConfigMapInformer(client, namespace, 0, cache.Indexers{})
	err := configMaps.SetTransform(func(object any) (any, error) {
		if configMap, ok := object.(*corev1.ConfigMap); ok && !strings.HasPrefix(configMap.Name, deviceInfoPrefix) {
			configMap.Data, configMap.BinaryData, configMap.Annotations, configMap.ManagedFields = nil, nil, nil, nil
		}
		return object, nil
	})
	if err != nil {
		return err
	}
	c.deviceInfo, err = informer.Handle(configMaps, c.deviceInfoChanged)
	if err == nil {
		go configMaps.RunWithContext(ctx)
	}
	return err
}

func (c *chipCache) deviceInfoChanged(before, after *corev1.ConfigMap) {
	node, ok := strings.CutPrefix(informer.Latest(before, after).Name, deviceInfoPrefix)
	if !ok {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	old, had := c.published[node]
	delete(c.published, node)
	if after != nil {
		if l, lists := readDeviceInfo(after, c.resource); lists {
			c.published[node] = l
		}
	}
	// Retry pods only if the change can help them. Most updates only change the ConfigMap's timestamp.
	if l, has := c.published[node]; has != had || l.chips&^old.chips != 0 || old.offline&^l.offline != 0 || (l.err == nil) != (old.err == nil) {
		c.activator.AddAfter(struct{}{}, 100*time.Millisecond)
	}
}

// readDeviceInfo returns false for a ConfigMap that is about other resources.
func readDeviceInfo(configMap *corev1.ConfigMap, resource corev1.ResourceName) (l listing, lists bool) {
	var content struct {
		DeviceInfo struct {
			DeviceList map[corev1.ResourceName]string
		}
	}
	if json.Unmarshal([]byte(strings.TrimPrefix(configMap.Data[deviceInfoKey], "\ufeff")), &content) != nil {
		return listing{err: fmt.Errorf("ConfigMap %s has no JSON with DeviceInfo.DeviceList under %s", configMap.Name, deviceInfoKey)}, true
	}
	text, lists := content.DeviceInfo.DeviceList[resource]
	l, err := parseListing(text, content.DeviceInfo.DeviceList[resource+offlineSuffix])
	if err != nil {
		return listing{err: fmt.Errorf("ConfigMap %s has a malformed list of chips: %w", configMap.Name, err)}, true
	}
	return l, lists
}
